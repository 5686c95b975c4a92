// The server's side of a pooling job: the results so far, and the inputs still to run.

import type { PoolingInput } from "../protocol/pooling-job.ts";

export class RemotePooling {
  /** How many engine processes have died since it last made progress. */
  crashes = 0;
  private readonly results: Float32Array[] = [];
  private readonly outcome = Promise.withResolvers<Float32Array[]>();

  constructor(private readonly inputs: readonly PoolingInput[]) {}

  get done(): Promise<Float32Array[]> {
    return this.outcome.promise;
  }

  get remaining(): readonly PoolingInput[] {
    return this.inputs.slice(this.results.length);
  }

  receive(pooled: string): void {
    this.crashes = 0;
    this.results.push(new Float32Array(Uint8Array.fromBase64(pooled).buffer));
    if (this.results.length === this.inputs.length) this.outcome.resolve(this.results);
  }

  fail(reason: string): void {
    this.outcome.reject(new Error(reason));
  }

  abort(reason: unknown): void {
    this.outcome.reject(reason);
  }
}
