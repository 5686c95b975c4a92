// The server's side of a speech job, which has one result.

import type { SpeechJob, SpeechResult } from "../protocol/speech-job.ts";

export class RemoteWindow {
  /** How many engine processes have died while they had it. */
  crashes = 0;
  private readonly outcome = Promise.withResolvers<SpeechResult>();

  constructor(readonly job: SpeechJob) {}

  get done(): Promise<SpeechResult> {
    return this.outcome.promise;
  }

  receive(result: SpeechResult): void {
    this.outcome.resolve(result);
  }

  fail(reason: string): void {
    this.outcome.reject(new Error(reason));
  }

  abort(reason: unknown): void {
    this.outcome.reject(reason);
  }
}
