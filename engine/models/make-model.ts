import { closeSync, fsyncSync, openSync, rmSync } from "node:fs";
import { quantize } from "../../ffi/quantize.ts";
import { SetupError } from "../errors.ts";
import {
  type Conversion,
  conversionsFolder,
  findConversion,
  type Recipe,
  storeConversion,
} from "./cache/conversions.ts";
import { convert, planConversion } from "./checkpoint/convert.ts";
import { checkRoom, type Need } from "./disk.ts";
import { describeGguf } from "./gguf/describe.ts";
import { elementCount, TENSOR_TYPES } from "./gguf/format.ts";
import type { Log } from "./progress.ts";
import type { CheckpointSource, GgufSource } from "./source.ts";

/** Converts a checkpoint into the cache. All that its small files can reveal is refused before the weights are fetched. */
export async function convertCheckpoint(source: CheckpointSource, recipe: Recipe, log: Log): Promise<Conversion> {
  const { quantization } = recipe;
  const plan = planConversion(source.folder, recipe.overrides);
  const { method = null, bits } = plan.precision;
  if (quantization && bits === 4) throw alreadyQuantized(source.name, "4-bit floats");
  const unquantized = quantization ? findConversion({ ...recipe, quantization: null }) : undefined;
  // An estimate: the exact size is checked once the weights can be read. FP8 doubles, since it is widened.
  const room = (bytes: number): Need[] => [
    { path: conversionsFolder(), bytes: bits === 8 ? 2 * bytes : bytes, purpose: "the converted model" },
  ];
  const files = unquantized ? [] : await source.fetchWeights(room);
  const make = async (target: string): Promise<readonly string[]> => {
    if (!quantization) return convert(plan, files, target, log);
    const full = unquantized?.path ?? `${target}.full`;
    const notes = unquantized?.notes ?? (await convert(plan, files, full, log));
    quantizeFile(full, target, quantization, log);
    rmSync(`${target}.full`, { force: true });
    return notes;
  };
  return storeConversion(recipe, async (target) => ({ notes: await make(target), method }), log);
}

export function quantizeGguf(source: GgufSource, recipe: Recipe, type: string, log: Log): Promise<Conversion> {
  return storeConversion(
    recipe,
    async (target) => {
      quantizeFile(source.path, target, type, log);
      return { notes: [], method: "gguf" };
    },
    log,
  );
}

function alreadyQuantized(name: string, as: string): SetupError {
  return new SetupError(
    `${name} is already quantised (${as}), and doing so twice loses too much. ` +
      "Leave out --quantization, or start from the model's BF16 release.",
  );
}

function quantizeFile(path: string, target: string, type: string, log: Log): void {
  const { tensors } = describeGguf(path);
  const packed = tensors.find((tensor) => TENSOR_TYPES[tensor.type].weights > 1);
  if (packed) throw alreadyQuantized(path, packed.type);
  // A type's name gives its bits a weight. Its scales, and the tensors that it keeps finer, add about one more.
  const bits = Number(/\d/.exec(type)?.[0]) + 1;
  const weights = tensors.reduce((sum, { shape }) => sum + elementCount(shape), 0);
  checkRoom([{ path: target, bytes: (weights * bits) / 8, purpose: `the ${type} model` }]);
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
