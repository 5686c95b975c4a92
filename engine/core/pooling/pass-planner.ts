// The scheduler of a pooling model: packs the inputs of all jobs into forward passes.

import type { Stretch } from "../../../ffi/pooler.ts";
import type { PoolingInput } from "../../protocol/pooling-job.ts";

export interface PassLimits {
  /** The most tokens in a pass. An input that is longer and does not stream gets a pass to itself. */
  readonly tokens: number;
  /** The most inputs that are under way, and the most tokens that they have in all. */
  readonly inputs: number;
  readonly cells: number;
  readonly streams: boolean;
}

/** A stretch, and the job that it belongs to. */
export interface Planned extends Stretch {
  readonly id: number;
}

interface Queued {
  readonly id: number;
  readonly inputs: readonly PoolingInput[];
  readonly priority: number;
  /** Names its client and priority. */
  readonly line: string;
  /** The index of the input that comes next. */
  next: number;
  /** The last stretch of that input, if it is partly fed. */
  begun?: Planned;
}

/**
 * Fills passes from every job. Clients take turns, an input each, and so do each client's jobs. So one query never
 * waits behind a whole corpus. A job's inputs end in the order in which they came.
 */
export class PassPlanner {
  private readonly jobs = new Map<number, Queued>();
  /** Both the lines and the jobs in each are in order of their turns. */
  private readonly lines = new Map<string, Set<Queued>>();
  private readonly freeSlots: number[];
  private freeCells: number;

  constructor(
    private readonly limits: PassLimits,
    private readonly clear: (slot: number) => void,
    private readonly byPriority = false,
  ) {
    this.freeSlots = Array.from({ length: limits.inputs }, (_, slot) => slot).reverse();
    this.freeCells = limits.cells;
  }

  get busy(): boolean {
    return this.jobs.size > 0;
  }

  add(id: number, inputs: readonly PoolingInput[]): void {
    if (inputs.length === 0) return;
    const { client = "", priority: asked = 0 } = inputs[0]?.origin ?? {};
    const priority = this.byPriority ? asked : 0;
    const job = { id, inputs, next: 0, priority, line: `${priority} ${client}` };
    this.jobs.set(id, job);
    this.lines.set(job.line, (this.lines.get(job.line) ?? new Set()).add(job));
  }

  cancel(id: number): void {
    const job = this.jobs.get(id);
    if (job?.begun) this.release(job.begun);
    if (job) this.endTurn(job, true);
  }

  plan(): Planned[] {
    const pass: Planned[] = [];
    for (let room = this.limits.tokens; room > 0; ) {
      const job = this.nextJob();
      if (job === undefined) break;
      const { length } = (job.inputs[job.next] as PoolingInput).tokens;
      if (!this.limits.streams && length > room && pass.length > 0) break;
      const stretch = this.take(job, this.limits.streams ? room : length);
      pass.push(stretch);
      room -= stretch.end - stretch.start;
    }
    return pass;
  }

  /** Frees what a stretch's input held. Call it after the pass in which the input ended. */
  release({ slot, tokens }: Stretch): void {
    this.clear(slot);
    this.freeSlots.push(slot);
    this.freeCells += tokens.length;
  }

  /** While the next input does not fit, only partly fed inputs continue, so that a long one cannot starve. */
  private nextJob(): Queued | undefined {
    let first: Queued | undefined;
    for (const [job] of this.lines.values()) {
      if (job && (!first || job.priority < first.priority)) first = job;
      if (!this.byPriority) break;
    }
    const length = first?.inputs[first.next]?.tokens.length ?? 0;
    if (first?.begun || (this.freeSlots.length > 0 && length <= this.freeCells)) return first;
    return this.jobs.values().find((job) => job.begun);
  }

  private take(job: Queued, most: number): Planned {
    const { id, begun } = job;
    const input = job.inputs[job.next] as PoolingInput;
    const { length } = input.tokens;
    if (!begun) this.freeCells -= length;
    const start = begun?.end ?? 0;
    const slot = begun?.slot ?? (this.freeSlots.pop() as number);
    const stretch = { ...input, id, slot, start, end: Math.min(length, start + most) };
    job.begun = stretch.end < length ? stretch : undefined;
    if (!job.begun) job.next++;
    this.endTurn(job, job.next === job.inputs.length);
    return stretch;
  }

  private endTurn(job: Queued, isOver: boolean): void {
    const line = this.lines.get(job.line) ?? new Set();
    line.delete(job);
    if (isOver) this.jobs.delete(job.id);
    else line.add(job);
    this.lines.delete(job.line);
    if (line.size > 0) this.lines.set(job.line, line);
  }
}
