// Finds the GGUF or checkpoint that a local path names.

import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { SetupError } from "../common/setup-error.ts";
import { CONVERTED_FILES, otherTokenizerFiles, refuseMistralFormat } from "./checkpoint/files.ts";
import { encoderFiles } from "./checkpoint/modules.ts";
import { otherForm } from "./checkpoint/unsupported.ts";
import { filesUnder } from "./files/disk.ts";
import { chooseGguf, ggufModels, partsOf } from "./gguf/choose.ts";
import { chooseProjector, projectorsNear } from "./gguf/choose-projector.ts";
import type { Source } from "./source.ts";
import { fingerprint } from "./store/conversions.ts";

export function localSource(path: string, quant: string | undefined): Source {
  if (!existsSync(path)) throw new SetupError(`${path} does not exist. Check the path.`);
  if (!statSync(path).isDirectory()) {
    if (/\.(safetensors|json)$/.test(path)) throw new SetupError(`Name the checkpoint's folder: ${dirname(path)}`);
    return ggufSource(path, dirname(path));
  }
  const files = filesUnder(path, 0).sort();
  const weights = files.filter((file) => file.endsWith(".safetensors"));
  if (quant !== undefined || (weights.length === 0 && ggufModels(files).length > 0)) {
    return ggufSource(join(path, chooseGguf(path, filesUnder(path, 1), quant)), path);
  }
  const refusal = otherForm(path, files);
  if (refusal) throw refusal;
  const has = (file: string): boolean => existsSync(join(path, file));
  if (!has("config.json")) {
    refuseMistralFormat(has);
    throw new SetupError(`${path} has no config.json and no .gguf file. Name the folder that holds the model's files.`);
  }
  return {
    kind: "checkpoint",
    name: path,
    revision: fingerprint(
      [
        ...CONVERTED_FILES,
        ...otherTokenizerFiles(has),
        ...encoderFiles(path, (file) => files.includes(file)),
        ...weights,
      ].map((file) => join(path, file)),
    ),
    folder: path,
    has,
    fetch: async () => {},
  };
}

/** `top` is the folder that was named, or else the file's own. */
function ggufSource(path: string, top: string): Source {
  const parts = partsOf(path);
  const model = relative(top, parts[0]);
  const files = listable(top, dirname(model) === "." ? 0 : 1);
  const projector = chooseProjector(files, model, false);
  const name = `mmproj-${basename(model)}`;
  const advice = `No mmproj file beside it is clearly its own. If one is, rename it ${name}.`;
  return {
    ...{ kind: "gguf", name: parts[0], revision: fingerprint(parts), path: parts[0] },
    projector: projector && join(top, projector),
    projectorAdvice: projectorsNear(files, model).length > 0 ? advice : undefined,
  };
}

/** A file may be readable in a folder that is not. */
function listable(folder: string, depth: number): string[] {
  try {
    return filesUnder(folder, depth);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EACCES") return [];
    throw error;
  }
}
