// Admission control and draining: counts the requests in flight, and shares the queue's places among clients.

import { ApiError } from "./api-error.ts";

export const shuttingDown = (): ApiError =>
  new ApiError(503, "The server is shutting down. Send the request again.", { code: "shutting_down" });

/** A request in the queue. */
export interface Place {
  readonly client: string;
  readonly model?: object;
  onLeave(cleanup: () => void): void;
  /** Ends the request, which must then `leave` at once. */
  refuse(error: ApiError): void;
}

export class Traffic {
  inFlight = 0;
  turnedAway = 0;
  /** `draining`: requests under way may finish. `stopped`: their time is up. */
  phase: "open" | "draining" | "stopped" = "open";
  /** Each client's places, in order of arrival. */
  private readonly clients = new Map<string, Set<Place>>();
  private onIdle: (() => void) | undefined;

  constructor(readonly most = Number.POSITIVE_INFINITY) {}

  /**
   * Throws a 503, or counts the request until `leave`. One client may fill the queue, but then loses its newest request
   * to each from a client that has at least two fewer.
   */
  enter(place: Place): void {
    if (this.phase !== "open") throw shuttingDown();
    const own = this.clients.get(place.client) ?? new Set();
    if (this.inFlight >= this.most) {
      const limit = `the server's limit is ${this.most} requests at once`;
      const most = this.clients.values().reduce((best, next) => (next.size > best.size ? next : best), own);
      if (most.size < own.size + 2) throw this.full(limit);
      [...most].at(-1)?.refuse(this.full(`${limit}, and this client had more than its share`));
    }
    this.clients.set(place.client, own.add(place));
    this.inFlight++;
  }

  /** Does nothing for a request that has no place. */
  leave(place: Place): void {
    const own = this.clients.get(place.client);
    if (!own?.delete(place)) return;
    if (own.size === 0) this.clients.delete(place.client);
    if (--this.inFlight === 0) this.onIdle?.();
  }

  /** Counts a refusal for want of room, and words it. */
  full(reason: string): ApiError {
    this.turnedAway++;
    return new ApiError(503, `The queue is full: ${reason}. Try again shortly.`, { code: "queue_full" });
  }

  /** Waits for the requests that use `model`. Those left at `deadline` are ended, and it says how many they were. */
  async drainModel(model: object, deadline: Promise<unknown>): Promise<number> {
    const using = (): Place[] =>
      [...this.clients.values()].flatMap((places) => [...places]).filter((place) => place.model === model);
    const left = using().map((place) => new Promise<void>((resolve) => place.onLeave(resolve)));
    await Promise.race([Promise.all(left), deadline]);
    const late = using();
    const message = "The model was removed from the server before this request could finish.";
    for (const place of late) place.refuse(new ApiError(503, message, { code: "model_removed" }));
    return late.length;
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
