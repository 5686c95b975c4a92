// Keeps recent responses in memory, for `previous_response_id`, `item_reference` and the routes that fetch them.

import { LRUCache } from "lru-cache";
import { ApiError, quoted } from "../http/api-error.ts";
import type { StoredItem } from "./item-list.ts";
import type { OutputItem, ResponseObject } from "./shapes.ts";
import { imagesIn, isStoredImage, type StoredImage } from "./stored-images.ts";

export interface Stored {
  readonly response: ResponseObject;
  /** With the items of the responses that it continues, so that it outlives them. */
  readonly input: readonly StoredItem[];
}

const withoutImages = (_key: string, value: unknown): unknown => (isStoredImage(value) ? null : value);

export class ResponseStore {
  private readonly entries: LRUCache<string, Stored>;
  private readonly items = new Map<string, OutputItem>();
  /** How many responses have each image. It counts once, or one agent's screenshots would soon evict all else. */
  private readonly images = new Map<StoredImage, number>();
  private imageCharacters = 0;

  /** `capacity` is in characters of JSON. */
  constructor(private readonly capacity: number) {
    this.entries = new LRUCache({
      maxSize: capacity,
      // The newest response is always kept, even if it is larger than the whole store.
      sizeCalculation: (stored) => Math.min(capacity, JSON.stringify(stored, withoutImages).length),
      dispose: ({ response, input }) => {
        this.countImages(input, -1);
        for (const item of response.output) this.items.delete(item.id);
      },
    });
  }

  add(stored: Stored): void {
    this.entries.set(stored.response.id, stored);
    for (const item of stored.response.output) this.items.set(item.id, item);
    this.countImages(stored.input, 1);
    while (this.entries.size > 1 && this.entries.calculatedSize + this.imageCharacters > this.capacity)
      this.entries.pop();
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

  private countImages(input: Stored["input"], change: 1 | -1): void {
    for (const image of input.flatMap(imagesIn)) {
      const before = this.images.get(image) ?? 0;
      const after = before + change;
      if (after === 0) this.images.delete(image);
      else this.images.set(image, after);
      if (before === 0 || after === 0) this.imageCharacters += change * image.image_url.length;
    }
  }
}

/** The stored response, or a 404. `field` is the request's field that named it, if one did. */
export function stored(store: ResponseStore, id: string, field?: "previous_response_id"): Stored {
  const found = store.get(id);
  if (found) return found;
  const message = `No response has the id ${quoted(id)}. Only recent ones are kept, and none over a restart.`;
  throw new ApiError(404, message, field && { path: [field], code: "previous_response_not_found" });
}
