// Binds the native tokenizer, and libllama's vocabulary.

import { failure, native } from "./library.ts";
import type { Model } from "./model.ts";
import type { Handle } from "./symbols.ts";

/** The bits of `TokenTable.attributes`: `llama_token_attr`, and one of our own. */
export const Attribute = {
  unknown: 1,
  normal: 4,
  control: 8,
  userDefined: 16,
  stripsLeft: 128,
  stripsRight: 256,
  ends: 1 << 15,
} as const;

/** What a model's file says of its tokens. */
export interface TokenTable {
  readonly bos: number | undefined;
  readonly eos: number | undefined;
  readonly addsBos: boolean;
  readonly sentencePiece: boolean;
  /** One for each token. */
  readonly attributes: Uint16Array;
}

export function tokenTable(model: Model): TokenTable {
  const facts = new Int32Array(5);
  native().pl_vocabulary_facts(model.handle, facts);
  const [size = 0, bos = -1, eos = -1, addsBos, sentencePiece] = facts;
  const attributes = new Uint16Array(size);
  native().pl_vocabulary_attributes(model.handle, attributes);
  return {
    bos: bos < 0 ? undefined : bos,
    eos: eos < 0 ? undefined : eos,
    addsBos: addsBos === 1,
    sentencePiece: sentencePiece === 1,
    attributes,
  };
}

/** Calls `fill` with a buffer, and again with a larger one if it returns a length that did not fit. */
function filled<T extends Uint8Array | Int32Array>(
  make: (length: number) => T,
  guess: number,
  fill: (out: T) => number,
): T {
  const out = make(guess);
  const length = fill(out);
  if (length < 0) throw failure("The tokenizer failed");
  if (length > guess) return filled(make, length, fill);
  // A copy frees the room that was not needed, which is worth it only if there is much.
  return (length > 0.9 * guess ? out.subarray(0, length) : out.slice(0, length)) as T;
}

export function tokenBytes(model: Model, token: number): Uint8Array {
  return filled(
    (length) => new Uint8Array(length),
    64,
    (out) => native().pl_token_bytes(model.handle, token, out, out.length),
  );
}

/** Turns text into exactly its own bytes' tokens, never into a marker. Any thread may use one. */
export class Tokenizer {
  static create(model: Model, markers: readonly number[]): Tokenizer {
    return new Tokenizer(native().pl_tokenizer_new(model.handle, Int32Array.from(markers), markers.length));
  }

  constructor(readonly handle: Handle) {}

  /** Frees it, and the model that it was made from, as soon as no matcher needs them. */
  freeWith(model: Model): void {
    native().pl_tokenizer_free(this.handle, model.handle);
  }

  encode(text: string): Int32Array {
    const bytes = Buffer.from(text);
    return filled(
      (length) => new Int32Array(length),
      bytes.length + 1,
      (out) => native().pl_tokenize(this.handle, bytes, bytes.length, out, out.length),
    );
  }
}
