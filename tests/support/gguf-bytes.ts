// The bytes of a minimal GGUF file.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { writeGguf } from "../../models/gguf/write.ts";

/** A GGUF that has a header and one tensor, and is no model. `label` is its chat template, to tell it from others. */
export async function ggufBytes(folder, label, metadata = {}) {
  const path = join(folder, "scratch.bin");
  const tensor = { name: "x", type: "F32", shape: [64, 256], chunks: () => [new Float32Array(64 * 256).fill(1)] };
  await writeGguf(path, { "tokenizer.chat_template": label, ...metadata }, [tensor]);
  return readFileSync(path);
}
