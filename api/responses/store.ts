// Keeps recent responses in memory, for `previous_response_id` and `item_reference`.

import { LRUCache } from "lru-cache";
import type { Message } from "../../engine/chat/request.ts";
import type { OutputItem, ResponseObject } from "./shapes.ts";

export interface Stored {
  readonly response: ResponseObject;
  /** All earlier messages but the instructions, copied so that it outlives the responses that it continues. */
  readonly history: readonly Message[];
}

export class ResponseStore {
  private readonly entries: LRUCache<string, Stored>;
  private readonly items = new Map<string, OutputItem>();

  /** `capacity` is in characters of JSON. */
  constructor(capacity: number) {
    this.entries = new LRUCache({
      maxSize: capacity,
      // The newest response is always kept, even if it is larger than the whole store.
      sizeCalculation: (stored) => Math.min(capacity, JSON.stringify(stored).length),
      dispose: ({ response }) => {
        for (const item of response.output) this.items.delete(item.id);
      },
    });
  }

  add(stored: Stored): void {
    this.entries.set(stored.response.id, stored);
    for (const item of stored.response.output) this.items.set(item.id, item);
  }

  get(id: string): Stored | undefined {
    return this.entries.get(id);
  }

  item(id: string): OutputItem | undefined {
    return this.items.get(id);
  }

  delete(id: string): void {
    this.entries.delete(id);
  }
}
