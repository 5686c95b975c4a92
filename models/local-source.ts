// Finds the GGUF or checkpoint that a local path names.

import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { SetupError } from "../common/setup-error.ts";
import { CONVERTED_FILES, weightFiles } from "./checkpoint/files.ts";
import { filesUnder } from "./files/disk.ts";
import { chooseGguf, ggufModels, partsOf } from "./gguf/choose.ts";
import type { Source } from "./source.ts";
import { fingerprint } from "./store/conversions.ts";

export function localSource(path: string, quant: string | undefined): Source {
  if (!existsSync(path)) throw new SetupError(`${path} does not exist. Check the path.`);
  if (!statSync(path).isDirectory()) {
    if (/\.(safetensors|json)$/.test(path)) throw new SetupError(`Name the checkpoint's folder: ${dirname(path)}`);
    return ggufSource(path);
  }
  const files = filesUnder(path, 0).sort();
  const weights = files.filter((file) => file.endsWith(".safetensors"));
  if (quant !== undefined || (weights.length === 0 && ggufModels(files).length > 0)) {
    return ggufSource(join(path, chooseGguf(path, filesUnder(path, 1), quant)));
  }
  if (!existsSync(join(path, "config.json"))) {
    throw new SetupError(`${path} has no config.json and no .gguf file. Name the folder that holds the model's files.`);
  }
  return {
    kind: "checkpoint",
    name: path,
    revision: fingerprint([...CONVERTED_FILES, ...weights].map((file) => join(path, file))),
    folder: path,
    fetchWeights: async () => weightFiles(path, (file) => existsSync(join(path, file))),
  };
}

function ggufSource(path: string): Source {
  const parts = partsOf(path);
  return { kind: "gguf", name: parts[0], revision: fingerprint(parts), path: parts[0] };
}
