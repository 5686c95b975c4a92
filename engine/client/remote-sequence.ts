// The server's side of a sequence: buffers its tokens, and pauses it when the reader falls behind.

import type { Job, Progress } from "../protocol/job.ts";
import type { SequenceHandle } from "./engine-client.ts";

/** A sequence is paused once this many of its tokens are unread. */
const mostUnread = 512;

export class RemoteSequence implements SequenceHandle {
  /** Every token so far, from which a new engine process can carry on. */
  readonly generated: number[] = [];
  /** How many engine processes have died since it last made progress. */
  crashes = 0;
  paused = false;
  private readonly unread: Progress[] = [];
  private unreadTokens = 0;
  private over = false;
  private failure: Error | undefined;
  private wake: (() => void) | undefined;

  constructor(
    readonly job: Job,
    private readonly tell: (order: "pause" | "resume" | "cancel") => void,
  ) {}

  async next(): Promise<Progress | undefined> {
    while (this.unread.length === 0 && !this.over) {
      if (this.paused) this.setPaused(false);
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    const progress = this.unread.shift();
    this.unreadTokens -= progress?.tokens.length ?? 0;
    if (progress === undefined && this.failure !== undefined) throw this.failure;
    return progress;
  }

  cancel(): void {
    if (!this.over) this.tell("cancel");
    this.unread.length = 0;
    this.failure = undefined;
    this.end();
  }

  /** In base64. */
  imageFile(digest: string): string {
    const file = this.job.images?.find((image) => image.digest === digest)?.file ?? new Uint8Array();
    return Buffer.from(file.buffer, file.byteOffset, file.length).toString("base64");
  }

  receive(progress: Progress): void {
    for (const token of progress.tokens) this.generated.push(token);
    this.crashes = 0;
    this.unread.push(progress);
    this.unreadTokens += progress.tokens.length;
    this.over = progress.finish !== undefined;
    if (!this.over && !this.paused && this.unreadTokens > mostUnread) this.setPaused(true);
    this.wake?.();
  }

  fail(reason: string): void {
    this.failure = new Error(reason);
    this.end();
  }

  private end(): void {
    this.over = true;
    this.wake?.();
  }

  private setPaused(paused: boolean): void {
    this.paused = paused;
    this.tell(paused ? "pause" : "resume");
  }
}
