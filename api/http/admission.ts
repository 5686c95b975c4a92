// All that one request holds of the server: its place in the queue, its memory, and its room for a large body.

import type { Caller } from "../../engine/inputs/caller.ts";
import { ApiError } from "./api-error.ts";
import type { Account, RequestMemory } from "./request-memory.ts";
import type { Sweeper } from "./sweeper.ts";
import type { Place, Traffic } from "./traffic.ts";
import type { UploadGate } from "./upload-gate.ts";

/** What requests share. */
export interface Resources {
  readonly traffic: Traffic;
  readonly memory: RequestMemory;
  readonly uploads: UploadGate;
  readonly sweeper: Sweeper;
}

/** A connection and the objects that follow a request, with no body. */
const REQUEST_BYTES = 12 * 1024;

export class Admission implements Caller, Place {
  client = "";
  priority = 0;
  model: object | undefined;
  /** False for a stream that forgets what it has sent. */
  keepsOutput = true;
  private readonly stopping = new AbortController();
  readonly signal = this.stopping.signal;
  private account: Account | undefined;
  /** Undefined once it has left. */
  private cleanups: (() => void)[] | undefined = [];
  private leaveGate: (() => void) | undefined;
  /** A large body's memory. The gate answers for it until it has been tokenised. */
  private deferredBytes = 0;

  constructor(
    private readonly resources: Resources,
    connected: AbortSignal,
  ) {
    const abort = (): void => this.stopping.abort(new DOMException("The request was cancelled.", "AbortError"));
    if (connected.aborted) abort();
    else connected.addEventListener("abort", abort);
  }

  /** Throws a 503, or takes a place until `leave`. */
  enter(client: string): void {
    const { traffic, memory } = this.resources;
    this.client = client;
    traffic.enter(this);
    this.account = memory.open(client, (alone) => {
      const limit = `${Math.round(memory.most / 2 ** 20)} MiB`;
      const advice = "Ask for fewer choices or logprobs, stream the reply, or raise --max-request-memory.";
      this.refuse(
        alone
          ? new ApiError(400, `This request needs over the server's ${limit} for requests. ${advice}`, {
              code: "request_too_large",
            })
          : traffic.full(`the requests in it hold the server's limit of ${limit}, and this client has most`),
      );
    });
    this.hold(REQUEST_BYTES);
  }

  leave(): void {
    this.resources.traffic.leave(this);
    this.account?.close();
    this.leaveGate?.();
    for (const cleanup of this.cleanups ?? []) cleanup();
    this.cleanups = undefined;
  }

  onLeave(cleanup: () => void): void {
    if (this.cleanups) this.cleanups.push(cleanup);
    else cleanup();
  }

  /** Ends the request with a 503, for want of room. */
  turnAway(reason: string): void {
    this.refuse(this.resources.traffic.full(reason));
  }

  refuse(error: ApiError): void {
    this.leave();
    this.stopping.abort(error);
  }

  /** Whether it holds room for a large body that another client is waiting for. */
  get keepsOthersWaiting(): boolean {
    return this.leaveGate !== undefined && this.resources.uploads.contested(this.client);
  }

  /** Waits for room to read a large body. */
  async reserveUpload(bytes: number): Promise<void> {
    this.leaveGate = await this.resources.uploads.enter(this.client, bytes, this.signal);
    if (this.signal.aborted) this.leaveGate();
  }

  holdBody(bytes: number): void {
    if (this.leaveGate) this.deferredBytes = bytes;
    else this.hold(bytes);
  }

  prepared(): void {
    this.hold(this.deferredBytes);
    this.answered();
  }

  /** The handler has returned, and a body that was only tokenised is no longer needed. */
  answered(): void {
    this.deferredBytes = 0;
    this.leaveGate?.();
    this.leaveGate = undefined;
  }

  hold(bytes: number): void {
    this.account?.hold(bytes);
    this.churn(Math.abs(bytes));
  }

  /** Notes memory that was used and let go. */
  churn(bytes: number): void {
    this.resources.sweeper.note(bytes);
  }

  holdOutput(bytes: number): void {
    if (this.keepsOutput) this.hold(bytes);
    else this.churn(bytes);
  }

  mayHold(bytes: number): boolean {
    return this.account?.mayHold(bytes) ?? true;
  }
}
