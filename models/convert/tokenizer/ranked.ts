// Puts a vocabulary of tiktoken's kind, which only ranks its tokens, into the form of tokenizer.json.

import type { JsonObject } from "../../../common/json.ts";
import { range } from "../tensors/tensor.ts";

/** Byte-level BPE spells a byte that prints as itself, and moves the others up past 255. */
const MOVED_BYTES = range(256).filter((byte) => !/[!-~¡-¬®-ÿ]/.test(String.fromCharCode(byte)));
const BYTE_SPELLINGS = range(256).map((byte) =>
  String.fromCharCode(MOVED_BYTES.includes(byte) ? 256 + MOVED_BYTES.indexOf(byte) : byte),
);

/** `tokens` are in the order of their ranks, and the first has the id `firstId`. */
export function rankedTokenizer(tokens: readonly Uint8Array[], pattern: string, firstId: number = 0): JsonObject {
  const spellings = tokens.map((bytes) => Array.from(bytes, (byte) => BYTE_SPELLINGS[byte]).join(""));
  return {
    pre_tokenizer: {
      type: "Sequence",
      pretokenizers: [
        { type: "Split", pattern: { Regex: pattern }, behavior: "Isolated" },
        { type: "ByteLevel", use_regex: false },
      ],
    },
    model: {
      ignore_merges: true,
      vocab: Object.fromEntries(spellings.map((spelling, rank) => [spelling, firstId + rank])),
      merges: mergesOf(spellings),
    },
  };
}

/** Any two tokens that spell a third join, in the order of the third. */
function mergesOf(spellings: readonly string[]): string[] {
  const known = new Set(spellings);
  const merges: string[] = [];
  for (const spelling of spellings) {
    for (let at = 1; at < spelling.length; at++) {
      const [left, right] = [spelling.slice(0, at), spelling.slice(at)];
      if (known.has(left) && known.has(right)) merges.push(`${left} ${right}`);
    }
  }
  return merges;
}
