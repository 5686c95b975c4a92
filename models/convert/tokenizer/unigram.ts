// Maps a Unigram tokenizer, such as XLM-R's.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import { POOLING_KEYS } from "../../metadata/pooling.ts";
import { SPACE_MARK, steps } from "./pipeline.ts";

type Piece = readonly [spelling: string, score: number];

/** Older files name no type, and only Unigram lists its vocabulary. */
export const isUnigram = (model: JsonFields): boolean => Array.isArray(model.get("vocab"));

function piecesOf(model: JsonFields): readonly Piece[] {
  const pieces: readonly unknown[] = model.list("vocab") ?? [];
  const isPiece = (piece: unknown): piece is Piece =>
    Array.isArray(piece) && typeof piece[0] === "string" && typeof piece[1] === "number";
  if (pieces.every(isPiece)) return pieces;
  throw model.fault("vocab", "a list of pieces with their scores");
}

/** The model with its ids by spelling, as the other kinds have them. */
export function withIds(model: JsonFields): JsonFields {
  return new JsonFields({ vocab: Object.fromEntries(piecesOf(model).map(([piece], id) => [piece, id])) }, model.origin);
}

/** The keys for a Unigram tokenizer of `size` tokens, other than their list and those that frame a text. */
export function mapUnigram(tokenizer: JsonFields, size: number): Metadata {
  const model = tokenizer.section("model");
  const unknown = model.number("unk_id");
  if (unknown === undefined || model.flag("byte_fallback")) {
    throw new Unsupported("its Unigram tokenizer does not turn what it cannot spell into an unknown token");
  }
  const rest = [...steps(tokenizer.section("normalizer")), ...steps(tokenizer.section("pre_tokenizer"))];
  const take = (type: string, fits: (step: JsonFields) => boolean = () => true): JsonFields | undefined =>
    rest[0]?.string("type") === type && fits(rest[0]) ? rest.shift() : undefined;
  const map = take("Precompiled")?.string("precompiled_charsmap");
  const trims = take("Strip", (step) => !step.flag("strip_left") && step.flag("strip_right") === true);
  const collapses = take(
    "Replace",
    (step) => step.section("pattern").string("Regex") === " {2,}" && /^[ ▁]$/.test(step.string("content") ?? ""),
  );
  const splits = take("WhitespaceSplit");
  const marks = take(
    "Metaspace",
    (step) =>
      step.string("replacement") === SPACE_MARK &&
      step.flag("split") !== false &&
      step.string("prepend_scheme") !== "first",
  );
  if (!marks || rest.length > 0) {
    const found = rest[0] ? `has a step ${JSON.stringify(rest[0].json).slice(0, 200)}` : "has no Metaspace step";
    throw new Unsupported(`its Unigram tokenizer ${found}, and the engine only has XLM-R's steps`);
  }
  const pieces = piecesOf(model);
  return {
    "tokenizer.ggml.model": "t5",
    "tokenizer.ggml.scores": Float32Array.from({ length: size }, (_, id) => pieces[id]?.[1] ?? 0),
    "tokenizer.ggml.unknown_token_id": { u32: unknown },
    "tokenizer.ggml.precompiled_charsmap": map ? Buffer.from(map, "base64") : undefined,
    "tokenizer.ggml.add_space_prefix":
      marks.flag("add_prefix_space") !== false && marks.string("prepend_scheme") !== "never",
    "tokenizer.ggml.remove_extra_whitespaces": Boolean(splits ?? collapses),
    [POOLING_KEYS.spaces]: splits ? "split" : collapses ? "collapse" : "keep",
    [POOLING_KEYS.trimsEnd]: trims !== undefined,
  };
}
