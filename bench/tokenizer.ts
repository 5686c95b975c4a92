// Measures the tokenizer's processor time and peak memory on prose and on the worst texts, each in its own process.
// Usage: bun bench/tokenizer.ts MEGABYTES VOCABULARY... A vocabulary is a GGUF file, or one of llama.cpp's by name.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openVocabulary } from "../engine/tokenizer/gguf-vocabulary.ts";
import { llamaSource } from "../ffi/build/llama-cpp.ts";

const TEXTS: Readonly<Record<string, string>> = {
  prose: readFileSync(join(llamaSource(), "docs/build.md"), "utf8"),
  letter: "a",
  spaces: " ",
  digits: "7",
  lines: "\n",
  marks: "\u0301\u0323",
  markers: "<|endoftext|><unused1>[CLS]<s><",
};

function measure(path: string, unit: string, bytes: number): string {
  const vocabulary = openVocabulary(path, (spelling) => /^<.+>$/.test(spelling));
  const text = Buffer.alloc(bytes, unit).toString();
  const [start, before] = [process.cpuUsage(), process.memoryUsage().rss];
  vocabulary.encode([{ text, trusted: true }]);
  const megabytes = (process.resourceUsage().maxRSS * 1024 - before) / 1e6;
  const { user, system } = process.cpuUsage(start);
  return `${((user + system) / 1e6).toFixed(1)} s, ${Math.max(0, megabytes).toFixed(0)} MB`;
}

const [megabytes = "30", ...names] = process.argv.slice(2);
const only = TEXTS[process.env.PLUMBLINE_TEXT ?? ""];
if (only === undefined) console.log(`| Vocabulary | ${Object.keys(TEXTS).join(" | ")} |`);
for (const name of names) {
  const path = existsSync(name) ? name : join(llamaSource(), `models/ggml-vocab-${name}.gguf`);
  const inChild = (text: string): string => {
    const env = { ...process.env, PLUMBLINE_TEXT: text };
    return execFileSync(process.execPath, [import.meta.filename, megabytes, path], { env, encoding: "utf8" }).trim();
  };
  if (only !== undefined) console.log(measure(path, only, Number(megabytes) * 1e6));
  else console.log(`| ${name} | ${Object.keys(TEXTS).map(inChild).join(" | ")} |`);
}
