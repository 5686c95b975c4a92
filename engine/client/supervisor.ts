// The engine client: keeps an engine process running. It starts another after a crash, or after an idle spell.

import { setTimeout as sleep } from "node:timers/promises";
import type { AdapterFile, Job } from "../protocol/job.ts";
import type { Order } from "../protocol/messages.ts";
import type { PoolingInput } from "../protocol/pooling-job.ts";
import type { EngineFacts, EngineSettings } from "../protocol/settings.ts";
import type { SpeechJob, SpeechResult } from "../protocol/speech-job.ts";
import { addCounters, type ClientStats, type Counters, idleStats } from "../protocol/stats.ts";
import type { AdapterClient, EngineClient, PoolingClient, SequenceHandle, SpeechClient } from "./engine-client.ts";
import { EngineProcess } from "./engine-process.ts";
import { HeldFiles } from "./held-files.ts";
import { JobTable, type RemoteJob } from "./job-table.ts";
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

/** Waiting jobs fail when the model has failed to load again this many times. The attempts go on. */
const mostFailedLoads = 3;
const slowStartMs = 20_000;
const retryMs = 1000;
const CLOSED = "The server is shutting down";

export function stillLoading(onGpu: boolean): string {
  const kernels =
    "If this build has no machine code for the GPU, the first start compiles the kernels, for a few minutes.";
  return `Still loading. ${onGpu ? kernels : "A large model takes a while to read from its disk."}`;
}

export class Supervisor implements EngineClient, AdapterClient, PoolingClient, SpeechClient {
  contextLength = 0;
  largestTile: number | undefined;
  facts: EngineFacts | undefined;
  /** From when the engine is stopped for lack of work until it runs again, or has failed to. */
  idle = false;
  private wake: (() => void) | undefined;
  private idleTimer: ReturnType<typeof setTimeout> | undefined;
  private readonly jobs = new JobTable({ markers: () => this.options.markers(), onEmpty: () => this.awaitIdleness() });
  private readonly files: HeldFiles;
  private readonly began = performance.now();
  private process: Process;
  private earlier: Counters = idleStats;
  private restarts = 0;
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
    this.jobs.attach(this.process);
    this.awaitIdleness();
    void this.supervise(facts, (performance.now() - this.began) / 1000);
    return facts;
  }

  get healthy(): boolean {
    return this.jobs.attached || this.idle;
  }

  get stats(): ClientStats {
    const { stats } = this.process;
    const running = this.jobs.attached ? Math.min(stats.running, this.jobs.size) : 0;
    const waiting = this.jobs.size - running;
    const deferred = this.jobs.attached ? Math.min(stats.deferred ?? 0, waiting) : 0;
    const load = { running, waiting, deferred, cacheUsage: running > 0 ? stats.cacheUsage : 0 };
    return { ...addCounters(this.earlier, stats), ...load, restarts: this.restarts };
  }

  submit(job: Job): SequenceHandle {
    const id = ++this.lastId;
    const sequence = new RemoteSequence(job, (type) => this.jobs.tell(id, type));
    this.add(id, sequence);
    return sequence;
  }

  async order(order: Order): Promise<void> {
    if (!this.jobs.attached) return;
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
    if (this.jobs.attached) this.process.send({ type: "forget", id });
  }

  pool(inputs: readonly PoolingInput[], signal: AbortSignal): Promise<Float32Array[]> {
    return this.complete(new RemotePooling(inputs), signal);
  }

  hear(job: SpeechJob, signal: AbortSignal): Promise<SpeechResult> {
    return this.complete(new RemoteWindow(job), signal);
  }

  async close(): Promise<void> {
    this.closed = true;
    this.idle = false;
    this.jobs.detach();
    this.jobs.failAll(CLOSED);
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
      this.jobs.tell(id, "cancel");
      job.abort(signal.reason);
    };
    const done: Promise<Result> = job.done;
    signal.addEventListener("abort", abort);
    this.add(id, job);
    return await done.finally(() => {
      signal.removeEventListener("abort", abort);
      this.jobs.forget(id);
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
    const process: Process = this.launch(
      { ...settings, descriptors: this.files.descriptors },
      (updates) => {
        // A dead process's last messages may arrive after its jobs were resubmitted.
        if (process === this.process) for (const update of updates) this.jobs.deliver(update);
      },
      patience,
    );
    return process;
  }

  private add(id: number, job: RemoteJob): void {
    this.jobs.add(id, job);
    if (this.closed) this.jobs.failAll(CLOSED);
    else this.wake?.();
  }

  private awaitIdleness(): void {
    const { unloads } = this.options;
    if (!unloads || this.closed) return;
    clearTimeout(this.idleTimer);
    this.idleTimer = setTimeout(() => {
      if (!this.jobs.attached || this.jobs.size > 0) return;
      this.jobs.detach();
      this.idle = true;
      this.options.log(`Unloading ${unloads.name}, which has had no work for ${unloads.ms / 1000} s`);
      void this.process.kill();
    }, unloads.ms);
  }

  private async supervise({ contextLength, seat }: EngineFacts, loadSeconds: number): Promise<void> {
    // Running jobs were admitted against this context length.
    this.settings = { ...this.settings, contextLength, restores: seat, pagedAttention: seat.paged };
    while (!this.closed) {
      const how = await this.process.exited;
      if (this.closed) return;
      if (this.idle) await this.nextJob();
      else {
        this.restarts++;
        this.options.log(`The engine stopped with ${how}. Starting another.`);
        this.jobs.crashed();
      }
      await this.reload(loadSeconds);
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
        if (this.closed) return;
        this.idle = false;
        this.jobs.attach(this.process);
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
        if (attempt >= mostFailedLoads) this.jobs.failAll("The engine cannot be started");
        await sleep(retryMs * Math.min(attempt, 10));
      }
    }
  }
}
