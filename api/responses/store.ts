import type { Message } from "../../engine/chat/request.ts";
import type { OutputItem, ResponseObject } from "./shapes.ts";

export interface Stored {
  readonly response: ResponseObject;
  /** The whole conversation before the response, without its instructions, so that it outlives the ones it continues. */
  readonly history: readonly Message[];
}

/** Keeps the most recently used responses in memory, up to a total size in characters of JSON. */
export class ResponseStore {
  /** The least recently used comes first. */
  private readonly entries = new Map<string, Stored & { readonly size: number }>();
  private readonly items = new Map<string, OutputItem>();
  private size = 0;

  constructor(private readonly capacity: number) {}

  add(stored: Stored): void {
    const size = JSON.stringify(stored).length;
    this.entries.set(stored.response.id, { ...stored, size });
    for (const item of stored.response.output) this.items.set(item.id, item);
    this.size += size;
    for (const id of this.entries.keys()) {
      if (this.size <= this.capacity || id === stored.response.id) break;
      this.delete(id);
    }
  }

  get(id: string): Stored | undefined {
    const entry = this.entries.get(id);
    if (entry && this.entries.delete(id)) this.entries.set(id, entry);
    return entry;
  }

  item(id: string): OutputItem | undefined {
    return this.items.get(id);
  }

  delete(id: string): void {
    const entry = this.entries.get(id);
    this.entries.delete(id);
    this.size -= entry?.size ?? 0;
    for (const item of entry?.response.output ?? []) this.items.delete(item.id);
  }
}
