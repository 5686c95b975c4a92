// Reads a Unigram vocabulary from a GGUF file, into tables that threads share.

import { Attribute, type TokenTable } from "../../ffi/tokenizer.ts";
import { readGgufHeader } from "../../models/gguf/read.ts";
import { POOLING_KEYS } from "../../models/metadata/pooling.ts";

/** A trie over UTF-16 code units, as a hash table of its edges. A node's number is its slot, and the root is -1. */
export interface PieceTrie {
  /** The parent's number plus 2, so that 0 is a free slot. */
  readonly parents: Int32Array;
  readonly units: Uint16Array;
  /** The token that ends at a node, plus 1. */
  readonly tokens: Int32Array;
}

export interface UnigramTables {
  readonly trie: PieceTrie;
  readonly scores: Float64Array;
  readonly unknown: number;
  readonly characterMap: Uint8Array;
  /** `split`: white space only parts words. `collapse`: a run of spaces is one. `keep`: each space counts. */
  readonly spaces: string;
  readonly trimsEnd: boolean;
  readonly addsSpace: boolean;
}

export const ROOT = -1;

/** The slot of a node's child, or the free one where it would go. */
export function slotOf({ parents, units }: PieceTrie, node: number, unit: number): number {
  const mask = parents.length - 1;
  let slot = (Math.imul(Math.imul(node, 0x85ebca6b) + unit, 0x9e3779b1) >>> Math.clz32(mask)) & mask;
  while (parents[slot] !== 0 && (parents[slot] !== node + 2 || units[slot] !== unit)) slot = (slot + 1) & mask;
  return slot;
}

function buildTrie(pieces: readonly string[]): PieceTrie {
  const size = 2 ** Math.ceil(Math.log2(1.25 * pieces.reduce((sum, { length }) => sum + length, 2)));
  const trie = {
    parents: new Int32Array(new SharedArrayBuffer(4 * size)),
    units: new Uint16Array(new SharedArrayBuffer(2 * size)),
    tokens: new Int32Array(new SharedArrayBuffer(4 * size)),
  };
  pieces.forEach((piece, token) => {
    let node = ROOT;
    for (let at = 0; at < piece.length; at++) {
      const slot = slotOf(trie, node, piece.charCodeAt(at));
      trie.parents[slot] = node + 2;
      trie.units[slot] = piece.charCodeAt(at);
      node = slot;
    }
    if (node !== ROOT) trie.tokens[node] = token + 1;
  });
  return trie;
}

/**
 * The library reads a score from JSON by rounding its digits and then dividing, which can be off in the last bit.
 * That bit decides between cuts that would tie, as in a run of one character.
 */
function asParsed(score: number): number {
  const [whole = "", fraction = ""] = String(score).split(".");
  return fraction.includes("e") ? score : Number(whole + fraction) / Number(`1e${fraction.length}`);
}

/** Only normal tokens are pieces, so no text can come out as a marker. The defaults are libllama's. */
export function readUnigramTables(path: string, { attributes }: TokenTable): UnigramTables {
  const { metadata } = readGgufHeader(path, (key) => /\.ggml\.(tokens|scores|precompiled_charsmap)$/.test(key));
  const get = (key: string): unknown => metadata.get(`tokenizer.ggml.${key}`);
  const spellings = get("tokens") as readonly string[];
  return {
    trie: buildTrie(spellings.map((piece, token) => ((attributes[token] ?? 0) & Attribute.normal ? piece : ""))),
    scores: Float64Array.from((get("scores") ?? []) as readonly number[], asParsed),
    unknown: Number(get("unknown_token_id") ?? 2),
    characterMap: Uint8Array.from((get("precompiled_charsmap") ?? []) as readonly number[]),
    spaces: String(metadata.get(POOLING_KEYS.spaces) ?? (get("remove_extra_whitespaces") ? "split" : "keep")),
    trimsEnd: metadata.get(POOLING_KEYS.trimsEnd) === true,
    addsSpace: get("add_space_prefix") === true,
  };
}
