// The engine client: keeps an engine process running, and resubmits its jobs to a new one after a crash.

import { setTimeout as sleep } from "node:timers/promises";
import type { AdapterFile, Job } from "../protocol/job.ts";
import type { Order, Update } from "../protocol/messages.ts";
import type { PoolingInput } from "../protocol/pooling-job.ts";
import type { EngineFacts, EngineSettings } from "../protocol/settings.ts";
import type { SpeechJob, SpeechResult } from "../protocol/speech-job.ts";
import { addCounters, type ClientStats, type Counters, idleStats } from "../protocol/stats.ts";
import type { AdapterClient, EngineClient, PoolingClient, SequenceHandle, SpeechClient } from "./engine-client.ts";
import { EngineProcess } from "./engine-process.ts";
import { HeldFiles } from "./held-files.ts";
import { RemoteAdapter } from "./remote-adapter.ts";
import { RemotePooling } from "./remote-pooling.ts";
import { RemoteSequence } from "./remote-sequence.ts";
import { RemoteWindow } from "./remote-window.ts";
import { type Patience, whileReloading, whileTrying } from "./watchdog.ts";

export interface SupervisorOptions {
  /** The vocabulary's marker tokens. Asked for when a job first has a grammar. */
  markers(): Iterable<number>;
  log(line: string): void;
  /** With this, the engine is stopped when it has had no work for `ms`, and started again by the next job. */
  readonly unloads?: { readonly ms: number; readonly name: string };
}

type Process = Pick<EngineProcess, "ready" | "exited" | "stats" | "onGpu" | "hung" | "send" | "order" | "kill">;
type Launch = (...args: ConstructorParameters<typeof EngineProcess>) => Process;
type RemoteJob = RemoteSequence | RemotePooling | RemoteWindow | RemoteAdapter;

/**
 * A job is a suspect when this many engine processes in a row have died without advancing it. Suspects are tried one
 * at a time, so only the job that causes the crashes reaches `mostCrashes` and fails.
 */
const suspectCrashes = 2;
const mostCrashes = 4;
/** Waiting jobs fail when the model has failed to load again this many times. The attempts go on. */
const mostFailedLoads = 3;
const slowStartMs = 20_000;
const retryMs = 1000;

export function stillLoading(onGpu: boolean): string {
  const kernels = "On a T4, A100 or H100, the first start also compiles the kernels, for a few minutes.";
  return `Still loading. ${onGpu ? kernels : "A large model takes a while to read from its disk."}`;
}

export class Supervisor implements EngineClient, AdapterClient, PoolingClient, SpeechClient {
  contextLength = 0;
  largestTile: number | undefined;
  facts: EngineFacts | undefined;
  /** From when the engine is stopped for lack of work until it runs again, or has failed to. */
  idle = false;
  private running = false;
  private wake: (() => void) | undefined;
  private idleTimer: ReturnType<typeof setTimeout> | undefined;
  private readonly jobs = new Map<number, RemoteJob>();
  /** The jobs that the present process has been given. */
  private readonly dispatched = new Set<RemoteJob>();
  private onTrial: RemoteJob | undefined;
  private readonly files: HeldFiles;
  private readonly began = performance.now();
  private process: Process;
  private earlier: Counters = idleStats;
  private restarts = 0;
  private hasMarkers = false;
  private closed = false;
  private lastId = 0;

  /** Starts loading at once, so that the caller can do its own start-up meanwhile. */
  constructor(
    private settings: EngineSettings,
    private readonly options: SupervisorOptions,
    private readonly launch: Launch = (...args) => new EngineProcess(...args),
  ) {
    this.files = new HeldFiles(settings.path, settings.vision?.path, settings.speculation?.draft);
    this.process = this.spawn(settings, settings.pagedAttention ? whileTrying : undefined);
  }

  /** Rejects with a SetupError if the model cannot be served. Call it once, before any job. */
  async start(): Promise<EngineFacts> {
    const reassurance = setTimeout(() => this.options.log(stillLoading(this.process.onGpu)), slowStartMs);
    const facts = await this.firstLoad().finally(() => clearTimeout(reassurance));
    this.facts = facts;
    this.contextLength = facts.contextLength;
    this.largestTile = facts.largestTile;
    this.running = true;
    this.awaitIdleness();
    void this.supervise(facts, (performance.now() - this.began) / 1000);
    return facts;
  }

  get healthy(): boolean {
    return this.running || this.idle;
  }

  get stats(): ClientStats {
    const { stats } = this.process;
    const running = this.running ? Math.min(stats.running, this.jobs.size) : 0;
    const waiting = this.jobs.size - running;
    const deferred = this.running ? Math.min(stats.deferred ?? 0, waiting) : 0;
    const load = { running, waiting, deferred, cacheUsage: running > 0 ? stats.cacheUsage : 0 };
    return { ...addCounters(this.earlier, stats), ...load, restarts: this.restarts };
  }

  submit(job: Job): SequenceHandle {
    const id = ++this.lastId;
    const sequence = new RemoteSequence(job, (type) => this.tell(id, type));
    this.add(id, sequence);
    return sequence;
  }

  async order(order: Order): Promise<void> {
    if (!this.running) return;
    await this.process.order(order).catch((error) => {
      if (!this.idle) throw error;
    });
  }

  loadAdapter(path: string): Promise<AdapterFile> {
    const remote = new RemoteAdapter({ id: ++this.lastId, path });
    this.add(remote.file.id, remote);
    return remote.done;
  }

  forgetAdapter({ id }: AdapterFile): void {
    if (this.running) this.process.send({ type: "forget", id });
  }

  pool(inputs: readonly PoolingInput[], signal: AbortSignal): Promise<Float32Array[]> {
    return this.complete(new RemotePooling(inputs), signal);
  }

  hear(job: SpeechJob, signal: AbortSignal): Promise<SpeechResult> {
    return this.complete(new RemoteWindow(job), signal);
  }

  async close(): Promise<void> {
    this.closed = true;
    this.running = this.idle = false;
    for (const id of this.jobs.keys()) this.fail(id, "The server is shutting down");
    clearTimeout(this.idleTimer);
    this.wake?.();
    await this.process.kill();
    this.files.close();
  }

  private async complete<Result>(
    job: (RemotePooling | RemoteWindow) & { readonly done: Promise<Result> },
    signal: AbortSignal,
  ): Promise<Result> {
    signal.throwIfAborted();
    const id = ++this.lastId;
    const abort = (): void => {
      this.tell(id, "cancel");
      job.abort(signal.reason);
    };
    const done: Promise<Result> = job.done;
    signal.addEventListener("abort", abort);
    this.add(id, job);
    return await done.finally(() => {
      signal.removeEventListener("abort", abort);
      this.forget(id);
    });
  }

  private async firstLoad(): Promise<EngineFacts> {
    try {
      return await this.process.ready;
    } catch (error) {
      if (!(await this.leavePagedPath())) throw error;
      this.process = this.spawn(this.settings);
      return this.process.ready;
    }
  }

  /** If the engine crashed or hung on the paged path, the next ones take the stock path. A kill is not its fault. */
  private async leavePagedPath(): Promise<boolean> {
    if (!this.settings.pagedAttention || !this.process.onGpu) return false;
    const how = await this.process.exited;
    if (how === "signal SIGKILL" || this.closed) return false;
    this.options.log(`Warning: paged attention is off, and ggml's is used instead: the engine stopped with ${how}`);
    this.settings = { ...this.settings, pagedAttention: false };
    return true;
  }

  private spawn(settings: EngineSettings, patience?: Patience): Process {
    this.hasMarkers = false;
    const process: Process = this.launch(
      { ...settings, descriptors: this.files.descriptors },
      (updates) => {
        // A dead process's last messages may arrive after its jobs were resubmitted.
        if (process === this.process) for (const update of updates) this.deliver(update);
      },
      patience,
    );
    return process;
  }

  private add(id: number, job: RemoteJob): void {
    this.jobs.set(id, job);
    if (this.closed) this.fail(id, "The server is shutting down");
    else if (this.running) this.dispatch(id, job);
    else this.wake?.();
  }

  private tell(id: number, type: "pause" | "resume" | "cancel"): void {
    if (this.running) this.process.send({ type, id });
    if (type === "cancel") this.forget(id);
  }

  private dispatch(id: number, remote: RemoteJob): void {
    this.dispatched.add(remote);
    if (remote instanceof RemotePooling) {
      this.process.send({ type: "pool", id, inputs: remote.remaining });
      return;
    }
    if (remote instanceof RemoteWindow) {
      this.process.send({ type: "hear", id, job: remote.job });
      return;
    }
    if (remote instanceof RemoteAdapter) {
      this.process.send({ type: "adapter", file: remote.file });
      return;
    }
    const { job, generated, paused } = remote;
    if (job.grammar !== undefined && !this.hasMarkers) {
      this.process.send({ type: "markers", tokens: [...this.options.markers()] });
      this.hasMarkers = true;
    }
    const images = job.images?.map(({ digest, tiles }) => ({ digest, tiles }));
    this.process.send({ type: "submit", id, job: images ? { ...job, images } : job, generated });
    if (paused) this.process.send({ type: "pause", id });
  }

  private deliver(update: Update): void {
    const job = this.jobs.get(update.id);
    if ("failure" in update) this.fail(update.id, update.failure);
    else if ("pooled" in update && job instanceof RemotePooling) job.receive(update.pooled);
    else if ("speech" in update && job instanceof RemoteWindow) job.receive(update.speech);
    else if ("adapted" in update && job instanceof RemoteAdapter) {
      job.receive();
      this.forget(update.id);
    } else if ("wants" in update && job instanceof RemoteSequence) {
      this.process.send({ type: "image", id: update.id, digest: update.wants, file: job.imageFile(update.wants) });
      return;
    } else if ("progress" in update && job instanceof RemoteSequence) {
      job.receive(update.progress);
      if (update.progress.finish !== undefined) this.forget(update.id);
    }
    if (job !== undefined && job === this.onTrial) this.dispatchWaiting();
  }

  private fail(id: number, reason: string): void {
    this.jobs.get(id)?.fail(reason);
    this.forget(id);
  }

  private forget(id: number): void {
    const job = this.jobs.get(id);
    if (job === undefined) return;
    this.jobs.delete(id);
    this.dispatched.delete(job);
    if (job === this.onTrial) this.dispatchWaiting();
    this.awaitIdleness();
  }

  private awaitIdleness(): void {
    const { unloads } = this.options;
    if (!unloads || this.jobs.size > 0) return;
    clearTimeout(this.idleTimer);
    this.idleTimer = setTimeout(() => {
      if (!this.running || this.jobs.size > 0) return;
      [this.running, this.idle] = [false, true];
      this.options.log(`Unloading ${unloads.name}, which has had no work for ${unloads.ms / 1000} s`);
      void this.process.kill();
    }, unloads.ms);
  }

  /** Submits every job that the process does not have yet, but only one suspect at a time. */
  private dispatchWaiting(): void {
    this.onTrial = undefined;
    for (const [id, job] of this.running ? this.jobs : []) {
      if (this.dispatched.has(job)) continue;
      if (job.crashes >= suspectCrashes) this.onTrial ??= job;
      if (job.crashes < suspectCrashes || job === this.onTrial) this.dispatch(id, job);
    }
  }

  private async supervise({ contextLength, seat }: EngineFacts, loadSeconds: number): Promise<void> {
    // Running jobs were admitted against this context length.
    this.settings = { ...this.settings, contextLength, restores: seat, pagedAttention: seat.paged };
    while (!this.closed) {
      const how = await this.process.exited;
      if (this.closed) return;
      if (this.idle) await this.nextJob();
      else this.recordCrash(how);
      await this.reload(loadSeconds);
      this.dispatchWaiting();
      this.awaitIdleness();
    }
  }

  private async nextJob(): Promise<void> {
    if (this.jobs.size === 0) {
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    if (!this.closed) this.options.log(`Loading ${this.options.unloads?.name} again, for a request`);
  }

  private recordCrash(how: string): void {
    this.running = false;
    this.restarts++;
    this.options.log(`The engine stopped with ${how}. Starting another.`);
    for (const [id, job] of this.jobs) {
      // A paused job was not running, so the crash does not count against it.
      const ran = this.dispatched.delete(job) && !(job instanceof RemoteSequence && job.paused);
      if (ran && ++job.crashes >= mostCrashes) this.fail(id, `The engine stopped ${mostCrashes} times on this request`);
    }
  }

  private async reload(loadSeconds: number): Promise<void> {
    let [hangs, lastReason] = [0, ""];
    for (let attempt = 1; !this.closed; attempt++) {
      const dead = this.process;
      if (this.settings.pagedAttention) await this.leavePagedPath();
      if (this.closed) return;
      try {
        this.files.checkUnchanged();
        this.process = this.spawn(this.settings, whileReloading(loadSeconds, hangs));
        this.earlier = addCounters(this.earlier, dead.stats);
        this.facts = await this.process.ready;
        this.files.checkUnchanged();
        [this.running, this.idle] = [!this.closed, false];
        for (const line of [...this.facts.notes, "The engine is running again."]) this.options.log(line);
        return;
      } catch (error) {
        this.idle = false;
        await this.process.kill();
        if (this.closed) return;
        if (this.process !== dead && this.process.hung) hangs++;
        const reason = (error as Error).message;
        if (reason !== lastReason)
          this.options.log(`The engine cannot be started again, and is being retried. ${reason}`);
        lastReason = reason;
        if (attempt >= mostFailedLoads)
          for (const id of this.jobs.keys()) this.fail(id, "The engine cannot be started");
        await sleep(retryMs * Math.min(attempt, 10));
      }
    }
  }
}
