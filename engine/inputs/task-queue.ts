// Decides which waiting input task gets the next thread: clients take turns, and a thread is kept for short prompts.

import type { InputTasks } from "./tasks.ts";

export const MOST_THREADS = 4;

/** `heavy`: it only counts tokens, or it has images, or its input is long. `huge`: very long. */
export type Weight = "light" | "heavy" | "huge";

export interface Queued {
  readonly client: string;
  readonly weight: Weight;
}

const COUNTING: readonly (keyof InputTasks)[] = ["tokenizeChat", "tokenizeText", "tokenizeInput", "detokenize"];
const CHARACTERS = { heavy: 256 * 1024, huge: 4 * 1024 * 1024 };
const MOST_RUNNING = { ofOneClient: MOST_THREADS - 1, heavy: MOST_THREADS - 2, huge: 1 };

/** About the length of a value's JSON, without its files. */
export function sizeOf(root: unknown): number {
  let size = 0;
  const pending = [root];
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === "string") size += value.length;
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue;
    const items: unknown[] = Array.isArray(value) ? value : Object.values(value);
    size += 4 * items.length;
    for (const item of items) if (typeof item !== "number") pending.push(item);
  }
  return size;
}

export function weightOf(task: keyof InputTasks, size: number, images = 0): Weight {
  if (size > CHARACTERS.huge) return "huge";
  return size > CHARACTERS.heavy || images > 0 || COUNTING.includes(task) ? "heavy" : "light";
}

export class TaskQueue<Task extends Queued> {
  /** In order of their turns. */
  private readonly clients = new Map<string, Record<Weight, Set<Task>>>();

  get empty(): boolean {
    return this.clients.size === 0;
  }

  add(task: Task): void {
    const own = this.clients.get(task.client) ?? { light: new Set(), heavy: new Set(), huge: new Set() };
    own[task.weight].add(task);
    this.clients.set(task.client, own);
  }

  /** Its client goes to the back. */
  delete(task: Task): void {
    const own = this.clients.get(task.client);
    if (!own?.[task.weight].delete(task)) return;
    this.clients.delete(task.client);
    if (own.light.size + own.heavy.size + own.huge.size > 0) this.clients.set(task.client, own);
  }

  all(): Task[] {
    return [...this.clients.values()].flatMap(({ light, heavy, huge }) => [...light, ...heavy, ...huge]);
  }

  /** The task that may start beside those that are `running`. */
  next(running: readonly Queued[]): Task | undefined {
    const count = (test: (task: Queued) => boolean): number => running.filter(test).length;
    const takesHeavy = count(({ weight }) => weight !== "light") < MOST_RUNNING.heavy;
    const takesHuge = takesHeavy && count(({ weight }) => weight === "huge") < MOST_RUNNING.huge;
    for (const [name, { light, heavy, huge }] of this.clients) {
      if (count(({ client }) => client === name) >= MOST_RUNNING.ofOneClient) continue;
      const [task] = [light, takesHuge && huge, takesHeavy && heavy].find((tasks) => tasks && tasks.size > 0) || [];
      if (task) return task;
    }
    return undefined;
  }
}
