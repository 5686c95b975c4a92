// Runs a conversion or a quantisation into the model store, after checking that the disk has room.

import { closeSync, fsyncSync, openSync, rmSync } from "node:fs";
import { SetupError } from "../../common/setup-error.ts";
import { quantize } from "../../ffi/quantize.ts";
import { weightFiles } from "../checkpoint/files.ts";
import type { Precision } from "../checkpoint/precision.ts";
import { checkRoom, type Need } from "../files/disk.ts";
import { onInterrupt } from "../files/on-interrupt.ts";
import type { Log } from "../files/progress.ts";
import { describeGguf } from "../gguf/describe.ts";
import { tensorBytes } from "../gguf/format.ts";
import { quantizedTensors } from "../gguf/quantized.ts";
import { WIDE_FP8 } from "../quantization.ts";
import type { CheckpointSource, GgufSource } from "../source.ts";
import {
  type Conversion,
  conversionsFolder,
  findConversion,
  type Recipe,
  storeConversion,
} from "../store/conversions.ts";
import { type ConversionPlan, convert, planConversion } from "./convert.ts";
import { planWithHead } from "./head.ts";

/**
 * Converts a checkpoint into the cache. What its small files can reveal is refused before the weights are fetched.
 * `towerFiles` are fetched with those, so that the disks are checked for all of them at once.
 */
export async function convertCheckpoint(
  source: CheckpointSource,
  recipe: Recipe,
  towerFiles: readonly string[],
  log: Log,
): Promise<Conversion> {
  const usual = planConversion(source.folder, recipe.overrides, source.tokenizer?.folder);
  const plan = recipe.head ? planWithHead(usual) : usual;
  const { pools, hears, precision } = plan;
  const { quantization, unquantized, widensFp8 } = stepsOf(plan, recipe);
  const findings = {
    method: precision.method ?? null,
    pools,
    hears,
    ...(precision.hasFp8 && !widensFp8 && { roundsFp8: true }),
  };
  // An estimate, since the exact size is only known once the weights can be read.
  const room = (stored: number): Need[] => {
    const path = conversionsFolder();
    const bytes = roughBytes((8 * stored) / precision.bits, quantization ?? "");
    const copy = quantization ? [{ path, bytes, purpose: "its quantised copy" }] : [];
    return [{ path, bytes: stored * growth(precision, widensFp8), purpose: "the converted model" }, ...copy];
  };
  const files = unquantized ? [] : weightFiles(source.folder, source.has, plan.nameOf);
  if (!unquantized) await source.fetch([...new Set([...files, ...towerFiles])], room);
  return storeConversion(recipe, log, async (target, abandon) => {
    // Not around quantising, which blocks: a handler would hold Ctrl-C up until it was done.
    const convertTo = async (path: string): Promise<readonly string[]> => {
      using _guard = onInterrupt(abandon);
      return await convert(plan, files, path, log, { widensFp8 });
    };
    if (!quantization) return { notes: await convertTo(target), ...findings };
    if (!unquantized) await convertTo(`${target}.full`);
    quantizeFile(unquantized?.path ?? `${target}.full`, target, quantization, log);
    rmSync(`${target}.full`, { force: true });
    return { notes: plan.notes, ...findings };
  });
}

/** How a recipe is made. libllama quantises a copy at the checkpoint's own precision, which may be in the store. */
export function stepsOf(
  { precision }: ConversionPlan,
  recipe: Recipe,
): { quantization: string | null; unquantized?: Conversion; widensFp8: boolean } {
  const widensFp8 = recipe.quantization === WIDE_FP8;
  if (widensFp8 || !recipe.quantization) return { quantization: null, widensFp8 };
  if (precision.bits === 4) throw alreadyQuantized(recipe.source, "4 bits");
  return {
    quantization: recipe.quantization,
    unquantized: findConversion({ ...recipe, quantization: null }),
    widensFp8,
  };
}

/** About how much larger than its checkpoint a converted model is. */
function growth({ bits, integers, hasFp8 }: Precision, widensFp8: boolean): number {
  if (widensFp8) return 16 / 8;
  if (integers?.isShuffled) return 8.5 / bits;
  if (integers && bits === 4) return (integers.isSymmetric ? 4.5 : 5) / 4.15;
  return integers || hasFp8 ? 8.5 / 8 : 1;
}

export function quantizeGguf(source: GgufSource, recipe: Recipe, type: string, log: Log): Promise<Conversion> {
  return storeConversion(recipe, log, async (target) => {
    const { packedType } = describeGguf(source.path);
    if (packedType) throw alreadyQuantized(source.path, packedType);
    quantizeFile(source.path, target, type, log);
    return { notes: [], method: "gguf" };
  });
}

export function alreadyQuantized(name: string, as: string): SetupError {
  return new SetupError(
    `${name} is already quantised (${as}), and doing so twice loses too much. ` +
      "Leave out --quantization, or start from the model's BF16 release.",
  );
}

/** A type's name gives its bits a weight. Its scales, and the tensors that it keeps finer, add about one more. */
function roughBytes(weights: number, type: string): number {
  return (weights * (Number(/\d/.exec(type)?.[0]) + 1)) / 8;
}

function quantizeFile(path: string, target: string, type: string, log: Log): void {
  const bytes = quantizedTensors(describeGguf(path).tensors, type).reduce((sum, each) => sum + tensorBytes(each), 0);
  checkRoom([{ path: target, bytes, purpose: `the ${type} model` }]);
  log(`Quantising to ${type}`);
  try {
    quantize(path, target, type);
  } catch (error) {
    throw new SetupError(`${(error as Error).message}. Check the disk's free space, or leave out --quantization.`);
  }
  const file = openSync(target, "r");
  fsyncSync(file);
  closeSync(file);
}
