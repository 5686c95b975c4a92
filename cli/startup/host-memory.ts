// Finds the host memory that the engines may use, and divides it between them.

import { freemem } from "node:os";
import { join } from "node:path";
import { groupFolders, partsOf } from "../../common/control-groups.ts";
import { engineBytes } from "../../engine/protocol/settings.ts";
import { partsBySize } from "./model-plan.ts";

/** For request bodies, tokenizers and replies, and what this process holds already. */
const SERVER_BYTES = 720 * 2 ** 20;
/** A container too small for that keeps this share of itself. */
const MOST_SERVER_SHARE = 0.36;

/** Version 2 writes no limit as `max`, and version 1 as a huge number. Cached files give way, so they count as free. */
function roomIn(folder: string): number {
  const numbers = (...files: string[]): number[] =>
    files.flatMap((file) => partsOf(join(folder, file), " ").map(Number)).filter(Number.isFinite);
  const limit = Math.min(...numbers("memory.max", "memory.high", "memory.limit_in_bytes"));
  const [used = 0] = numbers("memory.current", "memory.usage_in_bytes");
  const stat = Object.fromEntries(partsOf(join(folder, "memory.stat"), "\n").map((line) => line.split(" ")));
  const count = (name: string): number => Number(stat[`total_${name}`] ?? stat[name] ?? 0);
  return limit - Math.max(0, used - count("active_file") - count("inactive_file"));
}

/** What the tightest of the process's control groups has left, or infinity. */
export function roomInGroups(root = "/"): number {
  return Math.min(...groupFolders("memory", root).map(roomIn));
}

/** What is left for all the engines, once the server process has its part. */
export function enginesBudget(free = Math.min(freemem(), roomInGroups()), own = ownBytes()): number {
  const whole = Math.max(0, free) + own;
  return whole - Math.max(own, Math.min(SERVER_BYTES, whole * MOST_SERVER_SHARE));
}

function ownBytes(): number {
  const line = partsOf("/proc/self/status", "\n").find((each) => each.startsWith("RssAnon:"));
  return 1024 * Number(line?.match(/\d+/)?.[0] ?? 0);
}

/**
 * The part of `budget` for the first of the models that are still to load, given the sizes of their weights. Each has
 * room for its weights and its process, and they divide the rest by size.
 */
export function budgetOfFirst(budget: number, bytes: readonly number[]): number {
  const [[first = 0], [part = 1]] = [bytes, partsBySize(bytes)];
  const spare = bytes.reduce((left, size) => left - size - engineBytes, budget);
  if (spare >= 0) return first + engineBytes + spare * part;
  // Weights that do not fit are mapped, and need none of it.
  const processes = Math.min(budget, bytes.length * engineBytes);
  return Math.max(0, processes / bytes.length + (budget - processes) * part);
}
