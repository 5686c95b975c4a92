import { setTimeout as sleep } from "node:timers/promises";
import type { PoolingInput, PoolingRunner } from "../pooling/job.ts";
import { RemotePooling } from "../pooling/remote-pooling.ts";
import { EngineProcess } from "./engine-process.ts";
import type { Job, Runner, Sequence } from "./job.ts";
import type { EngineFacts, EngineSettings, Update } from "./protocol.ts";
import { RemoteSequence } from "./remote-sequence.ts";

export interface SupervisorOptions {
  /** The vocabulary's marker tokens. Asked for when a job first has a grammar. */
  markers(): Iterable<number>;
  log(line: string): void;
}

type RemoteJob = RemoteSequence | RemotePooling;

/** A job fails when this many engine processes in a row have died without advancing it. */
const mostCrashes = 3;
const slowStartMs = 20_000;
const retryMs = 1000;

/** Keeps an engine process running. If one dies, the next carries its jobs on from where they were. */
export class Supervisor implements Runner, PoolingRunner {
  contextLength = 0;
  healthy = false;
  private readonly jobs = new Map<number, RemoteJob>();
  private process: EngineProcess;
  private hasMarkers = false;
  private closed = false;
  private lastId = 0;

  /** Starts loading at once, so that the caller can do its own start-up meanwhile. */
  constructor(
    private readonly settings: EngineSettings,
    private readonly options: SupervisorOptions,
  ) {
    this.process = this.spawn(settings);
  }

  /** Rejects with a SetupError if the model cannot be served. Call it once, before any job. */
  async start(): Promise<EngineFacts> {
    const slow = "Still loading. On a T4, A100 or H100, the first start also compiles the kernels, for a few minutes.";
    const reassurance = setTimeout(() => this.options.log(slow), slowStartMs);
    const facts = await this.process.ready.finally(() => clearTimeout(reassurance));
    this.contextLength = facts.contextLength;
    this.healthy = true;
    void this.supervise();
    return facts;
  }

  submit(job: Job): Sequence {
    const id = ++this.lastId;
    const sequence = new RemoteSequence(job, (type) => this.tell(id, type));
    this.add(id, sequence);
    return sequence;
  }

  async pool(inputs: readonly PoolingInput[], signal: AbortSignal): Promise<Float32Array[]> {
    signal.throwIfAborted();
    const id = ++this.lastId;
    const pooling = new RemotePooling(inputs);
    const abort = (): void => {
      this.tell(id, "cancel");
      pooling.abort(signal.reason);
    };
    signal.addEventListener("abort", abort);
    this.add(id, pooling);
    return await pooling.done.finally(() => {
      signal.removeEventListener("abort", abort);
      this.jobs.delete(id);
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    this.healthy = false;
    for (const id of this.jobs.keys()) this.fail(id, "The server is shutting down");
    await this.process.kill();
  }

  private spawn(settings: EngineSettings): EngineProcess {
    this.hasMarkers = false;
    const process: EngineProcess = new EngineProcess(settings, (updates) => {
      // A dead process's last words may arrive after its sequences were handed to the next.
      if (process === this.process) for (const update of updates) this.deliver(update);
    });
    return process;
  }

  private add(id: number, job: RemoteJob): void {
    this.jobs.set(id, job);
    if (this.closed) this.fail(id, "The server is shutting down");
    else if (this.healthy) this.dispatch(id, job);
  }

  private tell(id: number, type: "pause" | "resume" | "cancel"): void {
    if (type === "cancel") this.jobs.delete(id);
    if (this.healthy) this.process.send({ type, id });
  }

  private dispatch(id: number, remote: RemoteJob): void {
    if (remote instanceof RemotePooling) {
      this.process.send({ type: "pool", id, inputs: remote.remaining });
      return;
    }
    const { job, generated, paused } = remote;
    if (job.grammar !== undefined && !this.hasMarkers) {
      this.process.send({ type: "markers", tokens: [...this.options.markers()] });
      this.hasMarkers = true;
    }
    this.process.send({ type: "submit", id, job, generated });
    if (paused) this.process.send({ type: "pause", id });
  }

  private deliver(update: Update): void {
    const job = this.jobs.get(update.id);
    if ("failure" in update) this.fail(update.id, update.failure);
    else if ("pooled" in update && job instanceof RemotePooling) job.receive(update.pooled);
    else if ("progress" in update && job instanceof RemoteSequence) {
      job.receive(update.progress);
      if (update.progress.finish !== undefined) this.jobs.delete(update.id);
    }
  }

  private fail(id: number, reason: string): void {
    this.jobs.get(id)?.fail(reason);
    this.jobs.delete(id);
  }

  private async supervise(): Promise<void> {
    for (;;) {
      const how = await this.process.exited;
      if (this.closed) return;
      this.healthy = false;
      this.options.log(`The engine stopped with ${how}. Starting another.`);
      for (const [id, job] of this.jobs) {
        if (++job.crashes >= mostCrashes) this.fail(id, `The engine stopped ${mostCrashes} times on this request`);
      }
      // Running jobs were admitted against this context length.
      this.process = this.spawn({ ...this.settings, contextLength: this.contextLength });
      try {
        await this.process.ready;
        this.healthy = true;
        for (const [id, job] of this.jobs) this.dispatch(id, job);
      } catch (error) {
        if (this.closed) return;
        this.options.log((error as Error).message);
        await sleep(retryMs);
      }
    }
  }
}
