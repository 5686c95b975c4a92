// The worker threads that render, compile grammars and tokenise, so that the HTTP loop never stalls.

import { Worker } from "node:worker_threads";
import { sourcesIn } from "../../common/exact-json.ts";
import type { Caller } from "./caller.ts";
import { knownFilesMemory } from "./images/known-files.ts";
import { buffersToMove, filesInInputs, inputsWith, resultWith } from "./images/moved-files.ts";
import { MOST_THREADS, type Queued, sizeOf, TaskQueue, weightOf } from "./task-queue.ts";
import type { InputTasks } from "./tasks.ts";
import { type Assignment, resultOf, type TaskOutcome, type WorkerData, type WorkerSetup } from "./worker-messages.ts";

/** Runs input tasks somewhere other than the HTTP loop. A task takes its request's files, and may leave them empty. */
export interface InputProcessor {
  run<Task extends keyof InputTasks>(
    task: Task,
    inputs: Parameters<InputTasks[Task]>,
    caller: Pick<Caller, "client" | "signal">,
  ): Promise<ReturnType<InputTasks[Task]>>;
  close(): Promise<void>;
}

interface Ticket extends Queued {
  readonly assignment: Assignment;
  readonly size: number;
  resolve(outcome: TaskOutcome): void;
  reject(error: unknown): void;
}

interface Thread {
  readonly worker: Worker;
  readonly abandoned: WorkerData["abandoned"];
  /** Its task, until that has stopped. */
  task?: Ticket;
  /** When it took its task or fell idle. */
  since: number;
  /** The sizes of all its tasks. */
  handled: number;
  /** Ends it, if it does not stop an abandoned task by itself. */
  deadline?: ReturnType<typeof setTimeout>;
}

/** A thread costs memory, so a burst of small prompts shares one. Another starts once a task has run this long. */
const PATIENCE_MS = 100;
const IDLE_MS = 60_000;
/** Tokenising stops within a slice. A template's loop cannot, and takes its thread with it. */
const GRACE_MS = 2000;
/** Only the first thread keeps a large cache of tokenised text. Another ends once it has had this many characters. */
const SPARE_CHARACTERS = 4 * 1024 * 1024;
const CLOSING = "The server is shutting down.";

/** Every model's workers, in order of their turns. They share the limits on heavy tasks and on spare threads. */
const pools = new Set<InputWorkers>();
const knownFiles = knownFilesMemory();

export class InputWorkers implements InputProcessor {
  private readonly threads: Thread[] = [];
  private readonly queue = new TaskQueue<Ticket>();
  private closed = false;
  private review: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly setup: WorkerSetup) {
    pools.add(this);
    // Starts the first thread once the caller has finished starting up.
    this.review = setTimeout(() => this.dispatch(), 0);
  }

  async run<Task extends keyof InputTasks>(
    task: Task,
    inputs: Parameters<InputTasks[Task]>,
    { client, signal }: Pick<Caller, "client" | "signal">,
  ): Promise<ReturnType<InputTasks[Task]>> {
    if (this.closed) throw new Error(CLOSING);
    signal.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<TaskOutcome>();
    const [characters, files] = [sizeOf(inputs), filesInInputs(inputs)];
    const size = files.reduce((sum, file) => sum + file.byteLength, characters);
    const assignment = { task, inputs: inputsWith(DataView, inputs), sources: sourcesIn(inputs) };
    const ticket = { assignment, size, client, weight: weightOf(task, characters, files.length), resolve, reject };
    const abort = (): void => {
      reject(signal.reason);
      this.abandon(ticket);
    };
    signal.addEventListener("abort", abort);
    this.queue.add(ticket);
    this.dispatch();
    const outcome = await promise.finally(() => signal.removeEventListener("abort", abort));
    return resultWith(Uint8Array, resultOf(outcome)) as ReturnType<InputTasks[Task]>;
  }

  async close(): Promise<void> {
    this.closed = true;
    pools.delete(this);
    clearTimeout(this.review);
    for (const ticket of this.queue.all()) ticket.reject(new Error(CLOSING));
    await Promise.all([...this.threads].map((thread) => this.retire(thread, new Error(CLOSING))));
  }

  private abandon(ticket: Ticket): void {
    this.queue.delete(ticket);
    const thread = this.threads.find(({ task }) => task === ticket);
    if (!thread) return;
    Atomics.store(thread.abandoned, 0, 1);
    thread.deadline = setTimeout(() => {
      void this.retire(thread);
      this.dispatch();
    }, GRACE_MS);
  }

  private dispatch(): void {
    if (this.closed) return;
    const now = performance.now();
    if (this.threads.length === 0) this.startThread();
    for (let ticket = this.next(); ticket; ticket = this.next()) {
      const thread = this.threadFor(ticket, now);
      if (!thread) break;
      this.queue.delete(ticket);
      Object.assign(thread, { task: ticket, since: now, handled: thread.handled + ticket.size });
      Atomics.store(thread.abandoned, 0, 0);
      thread.worker.postMessage(ticket.assignment, buffersToMove(filesInInputs(ticket.assignment.inputs)));
    }
    const spare = this.threads.slice(1).find(({ task, since }) => !task && now - since >= IDLE_MS);
    if (spare) void this.retire(spare);

    clearTimeout(this.review);
    if (!this.queue.empty) this.review = setTimeout(() => this.dispatch(), PATIENCE_MS);
    else if (this.threads.length > 1) this.review = setTimeout(() => this.dispatch(), IDLE_MS);
  }

  private next(): Ticket | undefined {
    if (this.queue.empty) return undefined;
    const running = [...pools].flatMap((pool) =>
      pool.threads.flatMap(({ task }) => (task && (pool === this || task.weight !== "light") ? task : [])),
    );
    return this.queue.next(running);
  }

  /** The first idle thread: its cache is the warmest, and the others can retire. A huge task would only flush it. */
  private threadFor({ weight }: Ticket, now: number): Thread | undefined {
    const idle = this.threads.find(({ task }, index) => !task && (index > 0 || weight !== "huge"));
    const isWanted = weight === "huge" || this.threads.every(({ since }) => now - since >= PATIENCE_MS);
    if (idle || !isWanted) return idle;
    return this.threads.length < MOST_THREADS ? this.startThread() : this.threads.find(({ task }) => !task);
  }

  private startThread(): Thread {
    const spares = [...pools].flatMap((pool) => pool.threads.slice(1).map((thread) => ({ pool, thread })));
    const idle = spares.find(({ thread }) => !thread.task);
    if (idle && spares.length >= MOST_THREADS - 1) void idle.pool.retire(idle.thread);
    const abandoned = new Int32Array(new SharedArrayBuffer(4));
    const worker = new Worker(workerEntry(), {
      workerData: { ...this.setup, abandoned, knownFiles } satisfies WorkerData,
    });
    const thread: Thread = { worker, abandoned, since: performance.now(), handled: 0 };
    this.threads.push(thread);
    worker.on("message", (outcome: TaskOutcome) => {
      const { task } = thread;
      if (!this.threads.includes(thread)) return;
      clearTimeout(thread.deadline);
      task?.resolve(outcome);
      Object.assign(thread, { task: undefined, since: performance.now() });
      // Ending a thread frees its memory at once, which its collector would not.
      const isSpent = task?.weight === "huge" || (thread !== this.threads[0] && thread.handled > SPARE_CHARACTERS);
      if (isSpent) void this.retire(thread);
      if (pools.delete(this)) pools.add(this);
      for (const pool of pools) pool.dispatch();
    });
    worker.on("error", (error) => {
      void this.retire(thread, error);
      if (!this.queue.empty) this.dispatch();
    });
    return thread;
  }

  private async retire(thread: Thread, error?: unknown): Promise<void> {
    if (!this.threads.includes(thread)) return;
    this.threads.splice(this.threads.indexOf(thread), 1);
    clearTimeout(thread.deadline);
    thread.task?.reject(error);
    await thread.worker.terminate();
  }
}

/** A compiled executable holds all other modules in one file at the project's root, and the worker at its own path. */
function workerEntry(): URL {
  const bundled = !import.meta.url.endsWith("/input-workers.ts");
  return new URL(bundled ? "./engine/inputs/worker.js" : "./worker.ts", import.meta.url);
}
