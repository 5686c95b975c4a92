// Takes back what libllama guesses from a token's spelling: that it ends a reply, or that it is a control token.

import { Attribute, type TokenTable } from "../../ffi/tokenizer.ts";
import { readGgufHeader } from "../../models/gguf/read.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { STRIPPING_KEYS } from "../../models/metadata/stripping-keys.ts";

/** What is known of a model from outside its GGUF file. */
export type ModelDefaults = Pick<ModelFile, "endTokens" | "chatTemplate">;

/** Values of `llama_token_type`. */
const [NORMAL, CONTROL, USER_DEFINED] = [1, 3, 4];
const END_KEYS = ["eos", "eot", "eom"].map((name) => `tokenizer.ggml.${name}_token_id`);
const LISTS = ["tokenizer.ggml.token_type", STRIPPING_KEYS.left, STRIPPING_KEYS.right];

/** Checkpoints list one of these beside the end of a turn. A GGUF file has one `eos_token_id`, and so loses it. */
const END_OF_TEXT = new Set(["<|endoftext|>", "<|end_of_text|>", "<eos>", "[EOS]"]);

/**
 * Corrects `table`. Qwen's `<|file_sep|>` ends nothing, and Gemma's `</s>` is HTML. A guess stands only where the
 * model's files, or its chat template, give the token such a part. Returns the added tokens that libllama's tokenizer
 * no longer matches in text.
 */
export function undoGuesses(
  path: string,
  { attributes }: TokenTable,
  spell: (token: number) => string,
  { endTokens, chatTemplate }: ModelDefaults,
): Set<number> {
  const { metadata } = readGgufHeader(path, (key) => LISTS.includes(key));
  const types = (metadata.get("tokenizer.ggml.token_type") ?? []) as readonly number[];
  const template = chatTemplate ?? String(metadata.get("tokenizer.chat_template") ?? "");
  const named = [...metadata].flatMap(([key, value]) => (key.endsWith("_token_id") ? [value] : []));
  const namedEnds = [...END_KEYS.map((key) => metadata.get(key)), ...endTokens];
  const hasPart = (token: number): boolean => namedEnds.includes(token) || template.includes(spell(token));
  const isEndOfText = (token: number): boolean =>
    endTokens.length === 0 && types[token] === CONTROL && END_OF_TEXT.has(spell(token));
  // A file that names no end token relies on libllama's default for its kind of tokenizer.
  const namesAnEnd = namedEnds.some((token) => token !== undefined);

  const unmatched = new Set<number>();
  attributes.forEach((guessed, token) => {
    let bits = guessed;
    if (bits & Attribute.ends && namesAnEnd && !hasPart(token) && !isEndOfText(token)) bits &= ~Attribute.ends;
    const isText = types[token] === NORMAL || types[token] === USER_DEFINED;
    if (bits & Attribute.control && isText && !named.includes(token) && !hasPart(token)) {
      bits &= ~(Attribute.control | Attribute.ends);
    }
    if (types[token] === USER_DEFINED && !(bits & Attribute.control)) {
      if (guessed & Attribute.control || !(guessed & Attribute.userDefined)) unmatched.add(token);
      bits |= Attribute.userDefined;
    }
    attributes[token] = bits;
  });
  for (const [side, bit] of [
    ["left", Attribute.stripsLeft],
    ["right", Attribute.stripsRight],
  ] as const) {
    for (const token of (metadata.get(STRIPPING_KEYS[side]) ?? []) as readonly number[]) {
      attributes[token] = (attributes[token] ?? 0) | bit;
    }
  }
  return unmatched;
}
