// Chooses a model among GGUF files by its quantisation, and finds the parts of a split one.

import { SetupError } from "../../common/setup-error.ts";

const SPLIT = /-(\d{5})-of-(\d{5})\.gguf$/i;
/** Files that go with a model and are not one: vision projectors, importance matrices, draft heads. */
const COMPANION = /mmproj|(^|\/)(mtp|eagle3|dflash)-|imatrix\.gguf$/i;
const QUANT = /(?<![a-z0-9])(UD-)?([IT]?Q\d(_[a-z0-9]{1,3})*|BF16|FP?16|FP?32|MXFP4(_MOE)?|NVFP4)(?![a-z0-9])/gi;

export const DEFAULT_QUANT = "Q4_K_M";

export function isGguf(path: string): boolean {
  return /\.gguf$/i.test(path);
}

/** Whether a file is named as a vision tower is. */
export function isProjector(path: string): boolean {
  return /mmproj[^/]*\.gguf$/i.test(path);
}

/** All the files of the model that `path` is, or is a part of: `x-00001-of-00002.gguf`, `x-00002-of-00002.gguf`. */
export function partsOf(path: string): [string, ...string[]] {
  const count = SPLIT.exec(path)?.[2];
  if (!count) return [path];
  const part = (number: number): string => path.replace(/\d{5}(?=-of-\d{5}\.gguf$)/i, `${number}`.padStart(5, "0"));
  return [part(1), ...Array.from({ length: Math.max(0, Number(count) - 1) }, (_, index) => part(index + 2))];
}

/** The first file of each model among these files. A model that is there both whole and split counts once. */
export function ggufModels(files: readonly string[]): string[] {
  const firsts = new Set(files.filter((file) => isGguf(file) && !COMPANION.test(file)).map((file) => partsOf(file)[0]));
  return [...firsts].filter((file) => !SPLIT.test(file) || !firsts.has(file.replace(SPLIT, ".gguf"))).sort();
}

/** What follows the colon to name this file: its quantisation, such as `Q4_K_M`, or else its path. */
export function quantOf(file: string): string {
  return file.match(QUANT)?.at(-1)?.toUpperCase() ?? file;
}

/** What the names of all of a model's files have in common. */
export function withoutQuant(file: string): string {
  return file.replace(SPLIT, "").replace(QUANT, "");
}

/** The models that a quantisation or a file's name asks for. With neither: the only model, or else Q4_K_M. */
export function matchingModels(files: readonly string[], quant: string | undefined): string[] {
  const models = ggufModels(files);
  if (quant === undefined && models.length === 1) return models;
  const wanted = (quant ?? DEFAULT_QUANT).toUpperCase();
  const tests = [
    (file: string) => `/${file.toUpperCase()}`.endsWith(`/${partsOf(wanted)[0]}`),
    (file: string) => quantOf(file) === wanted,
    (file: string) => quantOf(file) === `UD-${wanted}`,
  ];
  return tests.map((test) => models.filter(test)).find((found) => found.length > 0) ?? [];
}

export function chooseGguf(source: string, files: readonly string[], quant: string | undefined): string {
  const [first, ...others] = matchingModels(files, quant);
  if (first && others.length === 0) return first;
  if (first) {
    throw new SetupError(`Several files match. Name one, as ${source}:FILE: ${[first, ...others].join(", ")}.`);
  }
  const choices = [...new Set(ggufModels(files).map(quantOf))];
  if (choices.length === 0) {
    throw new SetupError(
      `${source} has no GGUF files. Leave out ":${quant}" to convert it, and add --quantization to make it smaller.`,
    );
  }
  throw new SetupError(
    `${source} has no ${quant ?? DEFAULT_QUANT}. Name one of these, as ${source}:QUANT: ${choices.join(", ")}.`,
  );
}
