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

export class SpeechEngine {
  /** In order of arrival. */
  private readonly waiting = new Map<number, Waiting>();
  /** When each client that is being served last had a turn. One that has not yet goes first. */
  private readonly lastTurns = new Map<string, number>();
  private turns = 0;
  private running: { readonly id: number; readonly hearing: Hearing; readonly queuedMs: number } | undefined;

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

  step(profile: Profile, send: (updates: Update[]) => void): "worked" {
    profile.lap("between");
    this.running ??= this.startNext();
    const { id, hearing, queuedMs } = this.running;
    profile.count(1);
    try {
      const { done, value } = hearing.next();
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

  private startNext(): NonNullable<SpeechEngine["running"]> {
    const priority = ({ job }: Waiting): number => (this.byPriority ? job.origin.priority : 0);
    const lastTurn = ({ job }: Waiting): number => this.lastTurns.get(job.origin.client) ?? 0;
    const queue = [...this.waiting.values()].sort((a, b) => priority(a) - priority(b) || lastTurn(a) - lastTurn(b));
    const { id, job, since } = queue[0] as Waiting;
    // The client that had the last turn may be about to send its next window.
    const clients = new Set(queue.map((each) => each.job.origin.client));
    for (const [client, turn] of this.lastTurns)
      if (!clients.has(client) && turn < this.turns) this.lastTurns.delete(client);
    this.lastTurns.set(job.origin.client, ++this.turns);
    this.waiting.delete(id);
    return { id, hearing: this.hear(job), queuedMs: performance.now() - since };
  }
}
