// Who a request is for: what the engine needs in order to cancel it, give it its turn, and account for its memory.

import type { Origin } from "../protocol/job.ts";

export interface Caller {
  /** Aborts when the client goes away or the request is refused. Its reason is what the work then throws. */
  readonly signal: AbortSignal;
  /** Work is shared fairly among clients. */
  readonly client: string;
  /** Lower runs first. */
  readonly priority: number;
  /** The served model that it uses, once that has been found. */
  model?: object;
  /** Says that the request's text has been tokenised, or must first wait for its images to be fetched. */
  prepared(): void;
  /** Notes memory that the request takes, or if negative gives back. Too much aborts `signal`. */
  hold(bytes: number): void;
  /** Like `hold`, for output. It is ignored if the output is passed on and not kept. */
  holdOutput(bytes: number): void;
  /** Whether there is memory to spare for work that could also wait. */
  mayHold(bytes: number): boolean;
}

let requests = 0;

/** Call it once for a request. */
export const originOf = ({ client, priority }: Caller): Origin => ({ client, request: ++requests, priority });
