// Decides which models a command line names, their served names and flags, and each one's share of the GPU.

import { SetupError } from "../../common/setup-error.ts";
import { flagsOfObject } from "../flags/config-file.ts";
import { modelFlags } from "../flags/model-flags.ts";
import { suggestion, type Values } from "../flags/parser.ts";

export type ModelValues = Values<typeof modelFlags>;

/** A model that a command line names, with the flags that apply to it. */
export interface ModelPlan {
  readonly source: string;
  /** What requests call it. */
  readonly names: readonly string[];
  readonly values: ModelValues;
}

/** One model takes every name. Several take one each, in order. */
function namesOf(sources: readonly string[], index: number, given: readonly string[] | undefined): readonly string[] {
  if (given === undefined) return sources.slice(index, index + 1);
  if (sources.length === 1) return given;
  if (given.length === sources.length) return given.slice(index, index + 1);
  throw new SetupError(`--served-model-name needs one name for each of the ${sources.length} models, in their order.`);
}

type PerModel = Readonly<Record<string, unknown>>;

/** `--per-model` maps a model, as it was named, to flags that override the others for it. */
export const readPerModel = (perModel: PerModel = {}): Map<string, ModelValues> =>
  new Map(Object.entries(perModel).map(([source, flags]) => [source, flagsOfObject(modelFlags, flags, "--per-model")]));

/** If `moreMayCome`, there may be no model yet, and `perModel` may name those that are added later. */
export function planModels(
  operands: readonly string[],
  values: ModelValues,
  perModel: PerModel = {},
  moreMayCome = false,
): ModelPlan[] {
  const sources = [...operands, ...(values.model === undefined ? [] : [values.model])].map((source) => source.trim());
  if (sources.length === 0 && !moreMayCome) {
    throw new SetupError("Name a model, such as Qwen/Qwen3-0.6B, before the flags. See --help.");
  }
  const stray = Object.keys(perModel).find((source) => !sources.includes(source));
  if (stray !== undefined && !moreMayCome) {
    throw new SetupError(`--per-model names ${stray}, which is not served.${suggestion(stray, sources)}`);
  }
  const ownFlags = readPerModel(perModel);
  const plans = sources.map((source, index): ModelPlan => {
    const own = ownFlags.get(source) ?? {};
    const names = own["served-model-name"] ?? namesOf(sources, index, values["served-model-name"]);
    return { source, names: [...new Set(names)], values: { ...values, ...own } };
  });
  const names = plans.flatMap((plan) => plan.names);
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice !== undefined) throw new SetupError(`Two models are named ${twice}. Name each with --served-model-name.`);
  return plans;
}

const GPU_SHARE = 0.9;
/** A small model's buffers and cache outweigh its weights. */
const LEAST_PART = 0.1;

/** Fractions that add up to 1. */
export function partsBySize(bytes: readonly number[]): number[] {
  const total = bytes.reduce((sum, size) => sum + size, 0);
  const parts = bytes.map((size) => Math.max(size / total, LEAST_PART));
  const whole = parts.reduce((sum, part) => sum + part, 0);
  return parts.map((part) => part / whole);
}

/**
 * The default share of the GPU for each model, given their sizes in the order in which they load.
 * Each leaves room for those after it, and the last takes what is free.
 */
export function gpuShares(bytes: readonly number[]): (number | undefined)[] {
  return partsBySize(bytes).map((part, index) => (index < bytes.length - 1 ? GPU_SHARE * part : undefined));
}
