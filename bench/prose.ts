// The English text that prompts are cut from.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openVocabulary } from "../engine/tokenizer/gguf-vocabulary.ts";
import { llamaSource } from "../ffi/build/llama-cpp.ts";

/** Gives `length` tokens' worth of text, from token `start` of a corpus. */
export type Prose = (start: number, length: number) => string;

/** English that is the same on every machine: the plain sentences of the pinned llama.cpp's manuals, each once. */
export function openProse(model: string): { prose: Prose; corpus: readonly number[] } {
  const pages = ["docs", "tools", "examples"].flatMap((folder) => {
    const path = join(llamaSource(), folder);
    const names = readdirSync(path, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".md"));
    return names.sort().map((name) => readFileSync(join(path, name), "utf8"));
  });
  const sentences = pages.flatMap((page) => page.match(/(?<=^|\. )[A-Z][a-z]+ [A-Za-z ,'-]{50,}\.(?=\s)/gm) ?? []);
  const vocabulary = openVocabulary(model, () => false);
  const corpus = vocabulary.encode([{ text: [...new Set(sentences)].join(" "), trusted: false }]);
  const prose: Prose = (start, length) => {
    const picked = Array.from({ length }, (_, index) => corpus[(start + index) % corpus.length] ?? 0);
    return Buffer.concat(picked.map((token) => vocabulary.bytes(token))).toString();
  };
  return { prose, corpus };
}
