// Fits a model's KV cache and swap space into the engine's share of host memory, as they will be when full.

import { isDeepStrictEqual } from "node:util";
import { SetupError } from "../../../common/setup-error.ts";
import { Context } from "../../../ffi/context.ts";
import type { Model } from "../../../ffi/model.ts";
import { NativeError } from "../../../ffi/native-error.ts";
import { tokenTable } from "../../../ffi/tokenizer.ts";
import { type EngineSettings, engineBytes } from "../../protocol/settings.ts";
import { fits, largestCache, type Measure } from "./fit.ts";
import { cellRange, shapeFor } from "./shape.ts";
import { cpuTuning } from "./tuning.ts";

/** A cache grows beyond the least only within this share. The rest is for the swap space and for other programs. */
const roomyShare = 0.7;
/** The default context is cut to this, at most, to keep within memory. */
export const shortestContext = 2048;
/** Before that, steps are cut to these sizes in turn, and with them the sequences that run at once. */
const shorterSteps = [128, 64, 32];
/** libllama's records of a cell that is in use: its position, a bit for each slot, and its places in two trees. */
export const cellRecordBytes = 160;
/** For sequences, drafts and compiled grammars. */
export const workBytes = 128 * 2 ** 20;
const mostSwapBytes = 8 * 2 ** 30;

export function gibibytes(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

/** libllama's count leaves out the process and its work, the logits of a step, and those that each sequence may hold. */
export function hostBytesOf(model: Model, context: Context): number {
  const { rows, slots, cells } = context.shape;
  const logitBytes = 4 * tokenTable(model).attributes.length;
  return context.bytesOn(undefined) + engineBytes + workBytes + (rows + slots) * logitBytes + cells * cellRecordBytes;
}

/** Refuses a `--kv-cache-tokens` that does not fit. It works up to that size, which might be too large even to try. */
export function checkStatedCache({ cacheTokens }: EngineSettings, stated: number, spare: Measure, room: number): void {
  if (cacheTokens === undefined || stated <= shortestContext) return;
  let cells = Math.min(stated, 16 * shortestContext);
  while (cells < stated && fits(spare(cells))) cells = Math.min(stated, 2 * cells);
  const most = largestCache(spare, shortestContext, cells) ?? shortestContext;
  if (most === stated) return;
  throw new SetupError(
    `--kv-cache-tokens ${cacheTokens} needs more than the ${gibibytes(room)} of memory that this model may use. Lower it to ${most} or less, or leave it out.`,
  );
}

/**
 * Host pages are committed only on use, so needs are measured by creating real contexts. The `mappedBytes` of the
 * weights give way when memory runs short, which is slow, but kills nothing.
 */
export function openHostCache(
  model: Model,
  settings: EngineSettings,
  freeBytes: number,
  mappedBytes: number,
): { context: Context; shortfall?: string } {
  const { least, most } = cellRange(model, settings, cpuTuning);
  let context: Context | undefined;
  let { batchTokens } = settings;
  const open = (cells: number): Context => {
    const shape = shapeFor(model, { ...settings, batchTokens }, cpuTuning, cells);
    if (context !== undefined && isDeepStrictEqual(context.shape, shape)) return context;
    context?.free();
    context = undefined;
    context = new Context(model, shape);
    return context;
  };
  const measuring =
    (smallest: number, spare: (opened: Context) => number[]): Measure =>
    (cells) => {
      try {
        return spare(open(cells));
      } catch (error) {
        if (error instanceof NativeError && cells > smallest) return [Number.NEGATIVE_INFINITY];
        throw error;
      }
    };
  const tight = measuring(shortestContext, (opened) => [freeBytes + mappedBytes - hostBytesOf(model, opened)]);
  const roomy = measuring(least, (opened) => [
    freeBytes * roomyShare - opened.bytesOn(undefined),
    freeBytes - hostBytesOf(model, opened),
  ]);
  // Each token of a step may have a row of logits, which with a large vocabulary outweigh the cache.
  const mayShorten = settings.batchTokens === undefined && settings.sequences === undefined;
  // A stated cache may be too large even to try.
  const needed = Math.min(least, 16 * shortestContext);
  for (const tokens of mayShorten ? shorterSteps : []) if (!fits(tight(needed))) batchTokens = tokens;
  checkStatedCache(settings, least, tight, freeBytes);
  const isStated = settings.contextLength !== undefined || settings.cacheTokens !== undefined;
  const floor = isStated ? least : Math.min(least, shortestContext);
  const cells = largestCache(roomy, least, most) ?? largestCache(tight, floor, least);
  if (cells !== undefined) return { context: open(cells) };
  const taken = gibibytes(hostBytesOf(model, open(floor)) - mappedBytes);
  const shortfall = `Warning: with a full cache of ${floor} tokens the engine takes ${taken}, and may use ${gibibytes(freeBytes)}. If memory runs short, lower --max-model-len or --max-num-seqs, or use --quantization`;
  return { context: open(floor), shortfall };
}

/** The size of the swap space, and the most host memory that the engine then takes. */
export function planSwapSpace(
  { hostCacheBytes }: EngineSettings,
  freeBytes: number,
  usedBytes: number,
  mappedBytes: number,
): { swapBytes: number; hostBytes: number; warning?: string } {
  const left = Math.max(0, freeBytes - usedBytes, Math.min(freeBytes / 4, freeBytes - usedBytes + mappedBytes));
  const swapBytes = hostCacheBytes ?? Math.min(mostSwapBytes, left / 5);
  // A new entry is made before the old ones are evicted, so for a moment the swap space may be twice its size.
  const hostBytes = Math.min(freeBytes, usedBytes + 2 * swapBytes);
  if (swapBytes <= left) return { swapBytes, hostBytes };
  const warning = `Warning: --swap-space is more than the ${gibibytes(left)} of memory that is left for it`;
  return { swapBytes, hostBytes, warning };
}
