// Chooses, by their names, the `mmproj` file that goes with a GGUF model.

import { basename, dirname } from "node:path";
import { ggufModels, isProjector, quantOf, withoutQuant } from "./choose.ts";

/** Nearest to the checkpoint first. Any other type comes after these. */
const TYPES = ["BF16", "F16", "FP16", "F32", "FP32"];

/** The words of a file's name that tell one model from another. */
function wordsOf(file: string): string[] {
  const words = withoutQuant(basename(file))
    .toLowerCase()
    .split(/(?:[^a-z0-9.]|(?<!\d)\.|\.(?!\d))+/);
  return words.filter((word) => !["", "mmproj", "model", "ggml", "gguf", "i1"].includes(word));
}

/** The `mmproj` files in a model's folder or, as in a repository with a folder for each QUANT, in the top one. */
export function projectorsNear(files: readonly string[], model: string): string[] {
  const projectors = files.filter(isProjector);
  const beside = projectors.filter((file) => dirname(file) === dirname(model));
  return beside.length > 0 ? beside : projectors.filter((file) => dirname(file) === ".");
}

/**
 * One that has the model's name; or else one whose name, such as `mmproj-F16.gguf`, fits this model and no other.
 * In a repository that holds one model, any name will do.
 */
export function chooseProjector(files: readonly string[], model: string, isRepository: boolean): string | undefined {
  const near = projectorsNear(files, model);
  const isServed = (other: string): boolean => `${projectorsNear(files, other)}` === `${near}`;
  const own = wordsOf(model);
  const others = ggufModels(files)
    .filter(isServed)
    .map(wordsOf)
    .filter((words) => `${words}` !== `${own}`);
  const fits = (file: string, words: readonly string[]): boolean => wordsOf(file).every((word) => words.includes(word));
  const tests = [
    (file: string) => `${wordsOf(file)}` === `${own}`,
    (file: string) => fits(file, own) && !others.some((words) => fits(file, words)),
    () => isRepository && others.length === 0,
  ];
  const rank = (file: string): number =>
    (TYPES.indexOf(quantOf(basename(file))) + TYPES.length + 1) % (TYPES.length + 1);
  const found = tests.map((test) => near.filter(test)).find(({ length }) => length > 0) ?? [];
  return found.sort().sort((a, b) => rank(a) - rank(b))[0];
}
