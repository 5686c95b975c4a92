// The engine core of a model that turns speech into text. It hears one window at a time, and clients take turns.

import type { Update } from "../../protocol/messages.ts";
import type { SpeechJob } from "../../protocol/speech-job.ts";
import type { Profile } from "../profile.ts";
import type { Hearing } from "./hear-window.ts";
import { JobFault } from "./job-fault.ts";

interface Waiting {
  readonly id: number;
  readonly job: SpeechJob;
  readonly since: number;
}

/** How long work of a lower priority waits for the next window of the request that has just run. */
const PATIENCE_MS = 20;

export class SpeechEngine {
  /** In order of arrival. */
  private readonly waiting = new Map<number, Waiting>();
  /** When each client that is being served last had a turn. One that has not yet goes first. */
  private readonly lastTurns = new Map<string, number>();
  private turns = 0;
  private running: (Waiting & { readonly hearing: Hearing; readonly queuedMs: number }) | undefined;
  private awaited = { priority: 0, until: 0 };

  constructor(
    private readonly hear: (job: SpeechJob) => Hearing,
    private readonly byPriority = false,
  ) {}

  get busy(): boolean {
    return this.running !== undefined || this.waiting.size > 0;
  }

  submit(id: number, job: SpeechJob): void {
    this.waiting.set(id, { id, job, since: performance.now() });
  }

  cancel(id: number): void {
    this.waiting.delete(id);
    if (this.running?.id !== id) return;
    this.running.hearing.return({ peak: 0 });
    this.running = undefined;
  }

  step(profile: Profile, send: (updates: Update[]) => void): "worked" | "waiting" {
    profile.lap("between");
    this.running ??= this.startNext();
    if (this.running === undefined) return "waiting";
    const { id, hearing, queuedMs } = this.running;
    profile.count(1);
    try {
      const { done, value } = hearing.next();
      if (done && value.next !== undefined) {
        this.awaited = { priority: this.priorityOf(this.running), until: performance.now() + PATIENCE_MS };
      }
      if (done) this.finish(send, { id, speech: { ...value, queuedMs } });
    } catch (error) {
      if (!(error instanceof JobFault)) throw error;
      this.finish(send, { id, failure: error.message });
    }
    profile.lap("forward");
    return "worked";
  }

  private finish(send: (updates: Update[]) => void, update: Update): void {
    this.running = undefined;
    send([update]);
  }

  private priorityOf({ job }: Waiting): number {
    return this.byPriority ? job.origin.priority : 0;
  }

  private startNext(): SpeechEngine["running"] {
    const lastTurn = ({ job }: Waiting): number => this.lastTurns.get(job.origin.client) ?? 0;
    const queue = [...this.waiting.values()].sort(
      (a, b) => this.priorityOf(a) - this.priorityOf(b) || lastTurn(a) - lastTurn(b),
    );
    const first = queue[0] as Waiting;
    if (this.priorityOf(first) > this.awaited.priority && performance.now() < this.awaited.until) return undefined;
    const { id, job, since } = first;
    // The client that had the last turn may be about to send its next window.
    const clients = new Set(queue.map((each) => each.job.origin.client));
    for (const [client, turn] of this.lastTurns)
      if (!clients.has(client) && turn < this.turns) this.lastTurns.delete(client);
    this.lastTurns.set(job.origin.client, ++this.turns);
    this.waiting.delete(id);
    return { ...first, hearing: this.hear(job), queuedMs: performance.now() - since };
  }
}
