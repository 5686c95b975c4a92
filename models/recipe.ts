// Chooses which stored copy of a model the flags ask for, and says where they cannot be followed.

import { readConfig } from "./checkpoint/config.ts";
import { type Precision, readPrecision } from "./checkpoint/precision.ts";
import { methodWarning, WIDE_FP8 } from "./quantization.ts";
import type { GgufSource, PrepareOptions, Source } from "./source.ts";
import { type Conversion, findConversion, type Recipe } from "./store/conversions.ts";

function precisionOf(source: Source, { overrides }: PrepareOptions): Precision | undefined {
  return source.kind === "gguf" ? undefined : readPrecision(source.folder, readConfig(source.folder, overrides));
}

export function recipeFor(source: Source, wanted: PrepareOptions): Recipe {
  const { overrides, quantization } = wanted;
  const tokenizer = source.kind === "checkpoint" ? source.tokenizer?.key : undefined;
  const recipe = {
    source: source.name,
    revision: source.revision,
    overrides,
    quantization: quantization.type,
    ...(tokenizer && { tokenizer }),
  };
  if (!quantization.widensFp8 || !precisionOf(source, wanted)?.hasFp8) return recipe;
  const plain = findConversion(recipe);
  return plain && !plain.roundsFp8 ? recipe : { ...recipe, quantization: WIDE_FP8 };
}

/** Warns of the flags that mean something only to a checkpoint. */
export function ggufWarnings(source: GgufSource, wanted: PrepareOptions): string[] {
  const overrides =
    "--hf-overrides has no effect on a GGUF model. To change its config, serve the model's safetensors.";
  return [
    ...(Object.keys(wanted.overrides).length > 0 ? [overrides] : []),
    ...wideFp8Notes(source, wanted),
    ...methodWarning(wanted.quantization, "gguf"),
  ];
}

/** Says when FP8 takes 16 bits though that was not asked for, and when it was asked for in vain. */
export function wideFp8Notes(source: Source, wanted: PrepareOptions, copy?: Conversion): string[] {
  if (wanted.quantization.widensFp8) {
    if (precisionOf(source, wanted)?.hasFp8) return [];
    return [`--quantization ${WIDE_FP8} has no effect: it widens a checkpoint's FP8 weights, and this model has none.`];
  }
  if (!copy?.method || copy.roundsFp8 || copy.quantization) return [];
  const precision = precisionOf(source, wanted);
  if (!precision?.hasFp8) return [];
  const shortcut = precision.bits === 8 ? ", or pass --quantization q8_0, which needs no download" : "";
  return [
    "An earlier version converted this model, and widened its FP8 weights to 16 bits. To halve them, run " +
      `\`plumbline rm ${source.name} --only converted\` and start again${shortcut}.`,
  ];
}
