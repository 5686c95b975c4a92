// Gives running sequences the rows of their next images: from a cache, or by encoding one image at a time.

import { LRUCache } from "lru-cache";
import { ImageWork } from "./image-work.ts";
import type { PromptTile, PromptTiles } from "./prompt-tiles.ts";
import type { TileEncoder } from "./tile-encoder.ts";

export interface Reader {
  readonly id: number;
  readonly client: string;
  readonly tiles: PromptTiles;
  failure: string | undefined;
}

export interface LoadedVision {
  readonly encoder: TileEncoder;
  readonly largestTile: number;
  readonly cacheBytes: number;
  /** No other image is begun while sequences hold more than this. */
  readonly heldBytes: number;
  /** The arithmetic of a piece when nobody waits for it. It is fixed, so that asking again rounds alike. */
  readonly idleFlops: number;
}

/** While others run, a piece is cut to take about this long, and a step's pieces stop once it has passed. */
const pieceMs = 35;

export class ImageEncoder<R extends Reader> {
  private readonly cache: LRUCache<string, Float32Array>;
  /** For each sequence, the tiles of its next image that it has yet to feed. */
  private wanted = new Map<R, PromptTile[]>();
  private work: ImageWork | undefined;
  /** The clients that wait for a turn, and the one that had the last. */
  private queue: string[] = [];
  private served: string | undefined;
  private flopsPerMs: number;

  constructor(private readonly vision: LoadedVision) {
    const maxSize = Math.max(1, Math.floor(vision.cacheBytes));
    this.cache = new LRUCache({ maxSize, sizeCalculation: (rows) => rows.byteLength });
    this.flopsPerMs = vision.idleFlops / 1000;
  }

  /** Whether it holds anything that `update` would let go. */
  get busy(): boolean {
    return this.work !== undefined || this.wanted.size > 0;
  }

  /** Takes the running sequences, each with its count of computed tokens. Calls `ask` for a file that it needs. */
  update(running: Iterable<readonly [R, number]>, ask: (id: number, digest: string) => void): void {
    const before = [...this.wanted.values()].flat();
    this.wanted = new Map();
    for (const [reader, computed] of running) {
      const next = reader.tiles.from(computed);
      if (next === undefined) continue;
      this.wanted.set(
        reader,
        reader.tiles.all.filter(({ digest, end }) => digest === next.digest && end > computed),
      );
    }
    const tiles = new Set([...this.wanted.values()].flat());
    const held = new Map([...tiles].flatMap(({ key, rows }) => (rows ? [[key, rows] as const] : [])));
    for (const tile of before) if (!tiles.has(tile)) tile.rows = undefined;
    for (const tile of tiles) tile.rows ??= held.get(tile.key) ?? this.cache.get(tile.key);

    if (this.work !== undefined && this.work.state !== "decoding" && !this.isWanted(this.work)) this.endWork();
    // Only a sequence with all of an image's rows is sure to let them go.
    const complete = [...this.wanted.values()].filter((own) => own.every(({ rows }) => rows)).flat();
    const heldBytes = [...new Set(complete.map(({ rows }) => rows))].reduce(
      (sum, rows) => sum + (rows?.byteLength ?? 0),
      0,
    );
    if (this.work === undefined && heldBytes <= this.vision.heldBytes) this.beginWork(ask);
  }

  receive(digest: string, file: Uint8Array): void {
    const { work } = this;
    if (work?.digest === digest) this.attempt(work, () => work.receive(file));
  }

  /** Encodes for a while. False if there was nothing to do but wait. */
  advance(othersWait: boolean): boolean {
    const { work, vision } = this;
    if (work?.state !== "encoding") return false;
    const began = performance.now();
    const flops = (): number => (othersWait ? this.flopsPerMs * pieceMs : vision.idleFlops);
    let done = 0;
    this.attempt(work, () => {
      while (work.state === "encoding" && performance.now() - began < pieceMs) {
        const result = work.advance(vision.encoder, flops);
        if (typeof result === "number") done += result;
        else this.deliver(result.key, result.rows);
      }
    });
    const rate = done / (performance.now() - began);
    if (done > 0) this.flopsPerMs = Math.min(rate, 2 * this.flopsPerMs);
    return true;
  }

  private deliver(key: string, rows: Float32Array): void {
    this.cache.set(key, rows);
    for (const tiles of this.wanted.values()) for (const tile of tiles) if (tile.key === key) tile.rows = rows;
  }

  private readersOf({ remaining }: ImageWork): R[] {
    const keys = new Set(remaining.map(({ key }) => key));
    return [...this.wanted].flatMap(([reader, tiles]) => (tiles.some(({ key }) => keys.has(key)) ? [reader] : []));
  }

  private isWanted(work: ImageWork): boolean {
    return this.readersOf(work).some(({ id }) => work.state !== "asking" || id === work.asker);
  }

  /** Clients take turns, an image at a time. */
  private beginWork(ask: (id: number, digest: string) => void): void {
    const lacking = [...this.wanted].filter(([{ failure }, tiles]) => !failure && tiles.some(({ rows }) => !rows));
    const clients = new Set(lacking.map(([{ client }]) => client));
    const queue = [...new Set([...this.queue, ...clients])].filter((client) => clients.has(client));
    const [client, ...others] = queue.sort((a, b) => Number(a === this.served) - Number(b === this.served));
    const [reader, tiles = []] = lacking.find(([reader]) => reader.client === client) ?? [];
    if (reader === undefined || tiles[0] === undefined) return;
    [this.queue, this.served] = [others, client];
    const distinct = new Map(tiles.filter(({ rows }) => !rows).map((tile) => [tile.key, tile]));
    this.work = new ImageWork(reader.id, tiles[0].digest, [...distinct.values()]);
    ask(reader.id, this.work.digest);
  }

  private endWork(): void {
    this.work?.free();
    this.work = undefined;
  }

  /** An image that cannot be encoded fails only the sequences that have it. */
  private attempt(work: ImageWork, part: () => void): void {
    try {
      part();
    } catch (error) {
      for (const reader of this.readersOf(work)) reader.failure = (error as Error).message;
      this.endWork();
    }
  }
}
