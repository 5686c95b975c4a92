// Splits a GGUF model into parts, as llama.cpp's gguf-split does.

import { readFileSync, writeFileSync } from "node:fs";
import { tensorBytes } from "../../models/gguf/format.ts";
import { readGgufHeader } from "../../models/gguf/read.ts";
import { writeGguf } from "../../models/gguf/write.ts";

function typed(key, value) {
  if (Array.isArray(value)) return typeof value[0] === "number" ? Int32Array.from(value) : value;
  if (typeof value !== "number") return value;
  return /epsilon|freq_base/.test(key) ? { f32: value } : { u32: value };
}

/** The writer has no 16-bit numbers. A key that is two letters short, with 32 bits, takes the same room as one. */
function narrow(bytes, key, value) {
  const at = bytes.indexOf(key.slice(0, -2));
  bytes.writeUInt32LE(key.length, at - 8);
  const end = at + bytes.write(key, at);
  bytes.writeUInt16LE(value, bytes.writeUInt32LE(2, end));
}

/** Gives the paths of the parts. The model must be one of ours, with no floats in its metadata but the usual two. */
export async function splitGguf(path, count) {
  const [whole, { metadata, tensors }] = [readFileSync(path), readGgufHeader(path, () => true)];
  const five = (number) => `${number}`.padStart(5, "0");
  const parts = Array.from({ length: count }, (_, at) =>
    path.replace(/\.gguf$/, `-${five(at + 1)}-of-${five(count)}$&`),
  );
  for (const [index, part] of parts.entries()) {
    const keys = { "split.": { u32: 0 }, "split.cou": { u32: 0 }, "split.tensors.count": { i32: tensors.length } };
    const own = tensors
      .filter((_, at) => at % count === index)
      .map((each) => ({ ...each, chunks: () => [whole.subarray(each.offset, each.offset + tensorBytes(each))] }));
    const rest = index > 0 ? [] : [...metadata].map(([key, value]) => [key, typed(key, value)]);
    await writeGguf(part, { ...keys, ...Object.fromEntries(rest) }, own);
    const bytes = readFileSync(part);
    narrow(bytes, "split.no", index);
    narrow(bytes, "split.count", count);
    writeFileSync(part, bytes);
  }
  return parts;
}
