// The server's side of an adapter that the engine has been asked to load and check.

import type { AdapterFile } from "../protocol/job.ts";

export class RemoteAdapter {
  /** How many engine processes have died while loading it. */
  crashes = 0;
  private readonly outcome = Promise.withResolvers<AdapterFile>();
  readonly done = this.outcome.promise;

  constructor(readonly file: AdapterFile) {}

  receive(): void {
    this.outcome.resolve(this.file);
  }

  fail(reason: string): void {
    this.outcome.reject(new Error(reason));
  }
}
