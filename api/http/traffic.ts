// Admission control and draining: counts the requests in flight, and refuses those over the limit.

import { ApiError } from "./api-error.ts";

export const shuttingDown = (): ApiError =>
  new ApiError(503, "The server is shutting down. Send the request again.", { code: "shutting_down" });

export class Traffic {
  inFlight = 0;
  turnedAway = 0;
  /** `draining`: requests under way may finish. `stopped`: their time is up. */
  phase: "open" | "draining" | "stopped" = "open";
  private onIdle: (() => void) | undefined;

  constructor(private readonly most = Number.POSITIVE_INFINITY) {}

  /** Throws a 503, or counts the request until `leave`. */
  enter(): void {
    if (this.phase !== "open") throw shuttingDown();
    if (this.inFlight >= this.most) {
      this.turnedAway++;
      const message = `The queue is full: the server's limit is ${this.most} requests at once. Try again shortly.`;
      throw new ApiError(503, message, { code: "queue_full" });
    }
    this.inFlight++;
  }

  leave(): void {
    if (--this.inFlight === 0) this.onIdle?.();
  }

  /** Refuses new requests. Resolves when the last one has left or `deadline` has come. */
  async drain(deadline: Promise<unknown>): Promise<void> {
    this.phase = "draining";
    const idle = Promise.withResolvers<void>();
    this.onIdle = idle.resolve;
    if (this.inFlight > 0) await Promise.race([idle.promise, deadline]);
    this.phase = "stopped";
  }
}
