// Runs a conversion or a quantisation into the model store, after checking that the disk has room.

import { closeSync, fsyncSync, openSync, rmSync } from "node:fs";
import { SetupError } from "../../common/setup-error.ts";
import { quantize } from "../../ffi/quantize.ts";
import { weightFiles } from "../checkpoint/files.ts";
import { checkRoom, type Need } from "../files/disk.ts";
import { onInterrupt } from "../files/on-interrupt.ts";
import type { Log } from "../files/progress.ts";
import { describeGguf } from "../gguf/describe.ts";
import { elementCount } from "../gguf/format.ts";
import type { CheckpointSource, GgufSource } from "../source.ts";
import {
  type Conversion,
  conversionsFolder,
  findConversion,
  type Recipe,
  storeConversion,
} from "../store/conversions.ts";
import { convert, planConversion } from "./convert.ts";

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
  const { quantization } = recipe;
  const plan = planConversion(source.folder, recipe.overrides);
  const { pools, hears } = plan;
  const { method = null, bits } = plan.precision;
  if (quantization && bits === 4) throw alreadyQuantized(source.name, "4-bit floats");
  const unquantized = quantization ? findConversion({ ...recipe, quantization: null }) : undefined;
  // An estimate, since the exact size is only known once the weights can be read. FP8 doubles as it is widened.
  const room = (stored: number): Need[] => {
    const bytes = bits === 8 ? 2 * stored : stored;
    const path = conversionsFolder();
    const copy = quantization
      ? [{ path, bytes: quantizedBytes(bytes / 2, quantization), purpose: "its quantised copy" }]
      : [];
    return [{ path, bytes, purpose: "the converted model" }, ...copy];
  };
  const files = unquantized ? [] : weightFiles(source.folder, source.has);
  if (!unquantized) await source.fetch([...new Set([...files, ...towerFiles])], room);
  return storeConversion(recipe, log, async (target, abandon) => {
    // Not around quantising, which blocks: a handler would hold Ctrl-C up until it was done.
    const convertTo = async (path: string): Promise<readonly string[]> => {
      using _guard = onInterrupt(abandon);
      return await convert(plan, files, path, log);
    };
    if (!quantization) return { notes: await convertTo(target), method, pools, hears };
    const notes = unquantized?.notes ?? (await convertTo(`${target}.full`));
    quantizeFile(unquantized?.path ?? `${target}.full`, target, quantization, log);
    rmSync(`${target}.full`, { force: true });
    return { notes, method, pools, hears };
  });
}

export function quantizeGguf(source: GgufSource, recipe: Recipe, type: string, log: Log): Promise<Conversion> {
  return storeConversion(recipe, log, async (target) => {
    quantizeFile(source.path, target, type, log);
    return { notes: [], method: "gguf" };
  });
}

function alreadyQuantized(name: string, as: string): SetupError {
  return new SetupError(
    `${name} is already quantised (${as}), and doing so twice loses too much. ` +
      "Leave out --quantization, or start from the model's BF16 release.",
  );
}

/** A type's name gives its bits a weight. Its scales, and the tensors that it keeps finer, add about one more. */
function quantizedBytes(weights: number, type: string): number {
  return (weights * (Number(/\d/.exec(type)?.[0]) + 1)) / 8;
}

function quantizeFile(path: string, target: string, type: string, log: Log): void {
  const { tensors, packedType } = describeGguf(path);
  if (packedType) throw alreadyQuantized(path, packedType);
  const weights = tensors.reduce((sum, { shape }) => sum + elementCount(shape), 0);
  checkRoom([{ path: target, bytes: quantizedBytes(weights, type), purpose: `the ${type} model` }]);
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
