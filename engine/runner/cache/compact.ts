import type { Snapshot } from "../../../ffi/context.ts";
import { commonPrefix } from "./common-prefix.ts";
import type { Entry, Memory } from "./memory.ts";

interface Move {
  readonly entry: Entry;
  /** The earlier entry with which it shares the most cells, and how many those are. */
  readonly base: Entry | undefined;
  readonly shared: number;
  readonly own: Snapshot | undefined;
}

function saveAll(memory: Memory, entries: readonly Entry[], spare: number, budget: number): Move[] {
  const moves: Move[] = [];
  let room = budget;
  for (const entry of entries) {
    const lengths = moves.map((move) => commonPrefix(move.entry.cells, entry.cells));
    const shared = Math.max(0, ...lengths);
    memory.share(entry.slot, spare, shared, entry.cells.length);
    const own = shared < entry.cells.length ? memory.snapshot(spare, "all", room) : undefined;
    memory.remove(spare, 0);
    if (shared < entry.cells.length && own === undefined) break;
    room -= own?.bytes ?? 0;
    moves.push({ entry, base: moves[lengths.indexOf(shared)]?.entry, shared, own });
  }
  return moves;
}

/**
 * Rewrites a plain attention cache so that each entry's cells lie in one run, with no holes between. Shared cells stay
 * shared. It does nothing if the copy would take more than `budget` bytes.
 */
export function compact(memory: Memory, entries: readonly Entry[], spare: number, budget: number): void {
  const moves = saveAll(memory, entries, spare, budget);
  if (moves.length === entries.length) {
    for (const { slot } of entries) memory.remove(slot, 0);
    for (const { entry, base, shared, own } of moves) {
      if (own !== undefined && !own.loadInto(entry.slot)) throw new Error("The cache has no room for its own cells");
      if (base !== undefined) memory.share(base.slot, entry.slot, 0, shared);
    }
  }
  for (const { own } of moves) own?.free();
}
