// The worker threads that render, compile grammars and tokenise, so that the HTTP loop never stalls.

import { Worker } from "node:worker_threads";
import { sourcesIn } from "../../common/exact-json.ts";
import type { InputTasks } from "./tasks.ts";
import { type Assignment, resultOf, type TaskOutcome, type WorkerSetup } from "./worker-messages.ts";

/** Runs input tasks somewhere other than the HTTP loop. */
export interface InputProcessor {
  run<Task extends keyof InputTasks>(
    task: Task,
    inputs: Parameters<InputTasks[Task]>,
    signal: AbortSignal,
  ): Promise<ReturnType<InputTasks[Task]>>;
  close(): Promise<void>;
}

interface Ticket {
  readonly assignment: Assignment;
  readonly signal: AbortSignal;
  resolve(outcome: TaskOutcome): void;
  reject(error: unknown): void;
}

interface Thread {
  readonly worker: Worker;
  ticket?: Ticket;
  /** When it took its ticket or fell idle. */
  since: number;
}

const MOST_THREADS = 4;
/** A thread costs memory, so a burst of small prompts shares one. Another starts once a task has run this long. */
const PATIENCE_MS = 100;
const IDLE_MS = 60_000;
const CLOSING = "The server is shutting down.";

export class InputWorkers implements InputProcessor {
  private readonly threads: Thread[] = [];
  private readonly queue: Ticket[] = [];
  private closed = false;
  private review: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly setup: WorkerSetup) {
    // Starts the first thread once the caller has finished starting up.
    this.review = setTimeout(() => this.dispatch(), 0);
  }

  async run<Task extends keyof InputTasks>(
    task: Task,
    inputs: Parameters<InputTasks[Task]>,
    signal: AbortSignal,
  ): Promise<ReturnType<InputTasks[Task]>> {
    if (this.closed) throw new Error(CLOSING);
    const outcome = await new Promise<TaskOutcome>((resolve, reject) => {
      this.queue.push({ assignment: { task, inputs, sources: sourcesIn(inputs) }, signal, resolve, reject });
      this.dispatch();
    });
    return resultOf(outcome) as ReturnType<InputTasks[Task]>;
  }

  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.review);
    const tickets = [...this.queue.splice(0), ...this.threads.flatMap(({ ticket }) => ticket ?? [])];
    for (const ticket of tickets) ticket.reject(new Error(CLOSING));
    await Promise.all(this.threads.splice(0).map(({ worker }) => worker.terminate()));
  }

  private dispatch(): void {
    const now = performance.now();
    const stuck = this.threads.every(({ ticket, since }) => ticket && now - since >= PATIENCE_MS);
    const wanted = this.threads.length === 0 || (stuck && this.queue.length > 0);
    if (wanted && this.threads.length < MOST_THREADS) this.startThread();
    // The first idle thread gets the work: its cache of tokenised text is the warmest, and the others can retire.
    for (const thread of this.threads) if (!thread.ticket) this.assign(thread, now);
    const spare = this.threads.slice(1).find(({ ticket, since }) => !ticket && now - since >= IDLE_MS);
    if (spare) this.retire(spare, undefined);

    clearTimeout(this.review);
    if (this.queue.length > 0) this.review = setTimeout(() => this.dispatch(), PATIENCE_MS);
    else if (this.threads.length > 1) this.review = setTimeout(() => this.dispatch(), IDLE_MS);
  }

  private assign(thread: Thread, now: number): void {
    for (let ticket = this.queue.shift(); ticket; ticket = this.queue.shift()) {
      if (ticket.signal.aborted) {
        ticket.reject(ticket.signal.reason);
        continue;
      }
      thread.ticket = ticket;
      thread.since = now;
      thread.worker.postMessage(ticket.assignment);
      return;
    }
  }

  private startThread(): void {
    const worker = new Worker(workerEntry(), { workerData: this.setup });
    const thread: Thread = { worker, since: performance.now() };
    this.threads.push(thread);
    worker.on("message", (outcome: TaskOutcome) => {
      if (!this.threads.includes(thread)) return;
      thread.ticket?.resolve(outcome);
      thread.ticket = undefined;
      thread.since = performance.now();
      this.dispatch();
    });
    worker.on("error", (error) => {
      this.retire(thread, error);
      if (this.queue.length > 0) this.dispatch();
    });
  }

  private retire(thread: Thread, error: unknown): void {
    if (!this.threads.includes(thread)) return;
    this.threads.splice(this.threads.indexOf(thread), 1);
    thread.ticket?.reject(error);
    void thread.worker.terminate();
  }
}

/** A compiled executable holds all other modules in one file at the project's root, and the worker at its own path. */
function workerEntry(): URL {
  const bundled = !import.meta.url.endsWith("/input-workers.ts");
  return new URL(bundled ? "./engine/inputs/worker.js" : "./worker.ts", import.meta.url);
}
