// The jobs that an engine owes answers to. It outlives each engine process, and hands them to the next.

import type { ToEngine, Update } from "../protocol/messages.ts";
import { RemoteAdapter } from "./remote-adapter.ts";
import { RemotePooling } from "./remote-pooling.ts";
import { RemoteSequence } from "./remote-sequence.ts";
import { RemoteWindow } from "./remote-window.ts";

export type RemoteJob = RemoteSequence | RemotePooling | RemoteWindow | RemoteAdapter;

interface Hooks {
  /** Asked for when a job first has a grammar. */
  markers(): Iterable<number>;
  onEmpty(): void;
}

/**
 * A job is a suspect when this many engine processes in a row have died without advancing it. Suspects are tried one
 * at a time, so only the job that causes the crashes reaches `mostCrashes` and fails.
 */
const suspectCrashes = 2;
const mostCrashes = 4;

export class JobTable {
  private readonly jobs = new Map<number, RemoteJob>();
  /** The jobs that the present process has been given. */
  private readonly dispatched = new Set<RemoteJob>();
  private onTrial: RemoteJob | undefined;
  private engine: { send(message: ToEngine): void } | undefined;
  private hasMarkers = false;

  constructor(private readonly hooks: Hooks) {}

  get size(): number {
    return this.jobs.size;
  }

  /** Whether a process is running the jobs. */
  get attached(): boolean {
    return this.engine !== undefined;
  }

  attach(engine: { send(message: ToEngine): void }): void {
    [this.engine, this.hasMarkers] = [engine, false];
    this.dispatchWaiting();
  }

  detach(): void {
    this.engine = undefined;
  }

  /** Counts a crash against the jobs that were running in it. */
  crashed(): void {
    this.detach();
    for (const [id, job] of this.jobs) {
      // A paused job was not running, so the crash does not count against it.
      const ran = this.dispatched.delete(job) && !(job instanceof RemoteSequence && job.paused);
      if (ran && ++job.crashes >= mostCrashes) this.fail(id, `The engine stopped ${mostCrashes} times on this request`);
    }
  }

  add(id: number, job: RemoteJob): void {
    this.jobs.set(id, job);
    if (this.engine) this.dispatch(id, job);
  }

  failAll(reason: string): void {
    for (const id of this.jobs.keys()) this.fail(id, reason);
  }

  tell(id: number, type: "pause" | "resume" | "cancel"): void {
    this.engine?.send({ type, id });
    if (type === "cancel") this.forget(id);
  }

  deliver(update: Update): void {
    const job = this.jobs.get(update.id);
    if ("failure" in update) this.fail(update.id, update.failure);
    else if ("pooled" in update && job instanceof RemotePooling) job.receive(update.pooled);
    else if ("speech" in update && job instanceof RemoteWindow) job.receive(update.speech);
    else if ("adapted" in update && job instanceof RemoteAdapter) {
      job.receive();
      this.forget(update.id);
    } else if ("wants" in update && job instanceof RemoteSequence) {
      this.engine?.send({ type: "image", id: update.id, digest: update.wants, file: job.imageFile(update.wants) });
      return;
    } else if ("progress" in update && job instanceof RemoteSequence) {
      job.receive(update.progress);
      if (update.progress.finish !== undefined) this.forget(update.id);
    }
    if (job !== undefined && job === this.onTrial) this.dispatchWaiting();
  }

  forget(id: number): void {
    const job = this.jobs.get(id);
    if (job === undefined) return;
    this.jobs.delete(id);
    this.dispatched.delete(job);
    if (job === this.onTrial) this.dispatchWaiting();
    if (this.jobs.size === 0) this.hooks.onEmpty();
  }

  private fail(id: number, reason: string): void {
    this.jobs.get(id)?.fail(reason);
    this.forget(id);
  }

  /** Submits every job that the process does not have yet, but only one suspect at a time. */
  private dispatchWaiting(): void {
    this.onTrial = undefined;
    for (const [id, job] of this.engine ? this.jobs : []) {
      if (this.dispatched.has(job)) continue;
      if (job.crashes >= suspectCrashes) this.onTrial ??= job;
      if (job.crashes < suspectCrashes || job === this.onTrial) this.dispatch(id, job);
    }
  }

  private dispatch(id: number, remote: RemoteJob): void {
    this.dispatched.add(remote);
    if (remote instanceof RemotePooling) {
      this.engine?.send({ type: "pool", id, inputs: remote.remaining });
      return;
    }
    if (remote instanceof RemoteWindow) {
      this.engine?.send({ type: "hear", id, job: remote.job });
      return;
    }
    if (remote instanceof RemoteAdapter) {
      this.engine?.send({ type: "adapter", file: remote.file });
      return;
    }
    const { job, generated, paused } = remote;
    if (job.grammar !== undefined && !this.hasMarkers) {
      this.engine?.send({ type: "markers", tokens: [...this.hooks.markers()] });
      this.hasMarkers = true;
    }
    const images = job.images?.map(({ digest, tiles }) => ({ digest, tiles }));
    this.engine?.send({ type: "submit", id, job: images ? { ...job, images } : job, generated });
    if (paused) this.engine?.send({ type: "pause", id });
  }
}
