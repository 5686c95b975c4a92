// Converts a checkpoint's tokenizer.json into GGUF keys.

import { join } from "node:path";
import { isObject } from "../../../common/json.ts";
import { Unsupported } from "../../checkpoint/unsupported.ts";
import { type JsonFields, readJsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import { STRIPPING_KEYS } from "../../metadata/stripping-keys.ts";
import { mapPipeline, SPACE_MARK, steps } from "./pipeline.ts";
import { readTokenizer } from "./tekken.ts";
import { isUnigram, mapUnigram, withIds } from "./unigram.ts";
import { mapWordPiece, respell } from "./word-piece.ts";

/** libllama's `llama_token_type`. */
const TOKEN_TYPES = { normal: 1, control: 3, userDefined: 4, unused: 5, byte: 6 } as const;

interface Tokens {
  readonly ids: ReadonlyMap<string, number>;
  readonly spellings: readonly string[];
  readonly types: Int32Array;
}

/** Expresses a checkpoint's tokenizer.json as the GGUF keys that make libllama tokenise alike. */
export function mapTokenizer(folder: string, modelConfig: JsonFields): { metadata: Metadata; notes: string[] } {
  const { tokenizer, config } = readTokenizer(folder);
  const model = tokenizer.section("model");
  // Older files name no type, and only WordPiece has this key.
  if (model.number("max_input_chars_per_word") !== undefined) {
    const { ids, spellings, types } = listTokens(
      model,
      addedTokens(tokenizer, config),
      modelConfig.size("vocab_size"),
      true,
    );
    const pieces = spellings.map((spelling, id) => (types[id] === TOKEN_TYPES.normal ? respell(spelling) : spelling));
    const list = { "tokenizer.ggml.tokens": pieces, "tokenizer.ggml.token_type": types };
    return { metadata: { ...list, ...mapWordPiece(tokenizer, ids, modelConfig) }, notes: [] };
  }
  if (isUnigram(model)) {
    const size = modelConfig.size("vocab_size");
    const tokens = listTokens(withIds(model), addedTokens(tokenizer, config), size, true);
    const list = { "tokenizer.ggml.tokens": tokens.spellings, "tokenizer.ggml.token_type": tokens.types };
    const ends = endsMetadata(tokens, tokenizer, [config], modelConfig);
    return { metadata: { ...mapUnigram(tokenizer, size), ...list, ...ends }, notes: [] };
  }
  if (!model.list("merges") || model.string("continuing_subword_prefix") || model.string("end_of_word_suffix")) {
    throw new Unsupported(
      `its tokenizer is ${model.string("type") ?? "of no named type"}, and not plain BPE, Unigram or WordPiece`,
    );
  }
  const pipeline = mapPipeline(tokenizer, config);
  const isByteLevel = pipeline["tokenizer.ggml.model"] === "gpt2";
  const added = addedTokens(tokenizer, config);
  const tokens = listTokens(model, added, modelConfig.size("vocab_size"), isByteLevel);
  // A merge is "left right" in older files and ["left", "right"] in newer ones.
  const merges = (model.list("merges") ?? []).map((merge) => (Array.isArray(merge) ? merge.join(" ") : String(merge)));
  const stripping = mapStripping(added, modelConfig);
  return {
    metadata: {
      ...pipeline,
      ...stripping.metadata,
      "tokenizer.ggml.tokens": tokens.spellings,
      "tokenizer.ggml.token_type": tokens.types,
      ...(isByteLevel ? { "tokenizer.ggml.merges": merges } : { "tokenizer.ggml.scores": scores(tokens, merges) }),
      ...endsMetadata(
        tokens,
        tokenizer,
        [config, readJsonFields(join(folder, "special_tokens_map.json"))],
        modelConfig,
      ),
    },
    notes: [...stripping.notes, ...openingNotes(tokenizer, modelConfig)],
  };
}

/** Phi's templates rely on stripping. Other models' stored copies lack these keys, and must not change. */
function mapStripping(
  added: ReadonlyMap<number, JsonFields>,
  model: JsonFields,
): { metadata: Metadata; notes: string[] } {
  if (model.string("model_type") === "phi3") {
    const having = (flag: string) =>
      Int32Array.from(
        [...added].filter(([, token]) => token.flag(flag)),
        ([id]) => id,
      );
    return {
      metadata: { [STRIPPING_KEYS.left]: having("lstrip"), [STRIPPING_KEYS.right]: having("rstrip") },
      notes: [],
    };
  }
  const stripping = [...added.values()].filter((token) => token.flag("lstrip") || token.flag("rstrip"));
  const kept = stripping.slice(0, 5).map((token) => token.string("content"));
  const note = `Whitespace beside ${kept.join(", ")} is kept, though the tokenizer strips it.`;
  return { metadata: {}, notes: kept.length > 0 ? [note] : [] };
}

/** The post-processor frames a text: [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]. */
function frameOf(tokenizer: JsonFields): (string | undefined)[] {
  const parts = steps(tokenizer.section("post_processor")).flatMap((step) => step.sections("single"));
  return parts.map((part) => part.section("SpecialToken").string("id"));
}

/** GLM-4 opens a text with two tokens, and a GGUF can name one. Chat templates write their own. */
function openingNotes(tokenizer: JsonFields, model: JsonFields): string[] {
  const frame = frameOf(tokenizer);
  const opening = frame.slice(0, frame.indexOf(undefined));
  if (opening.length < 2 || model.flag("is_encoder_decoder")) return [];
  return [`Begin a raw prompt with ${opening.join("")} yourself. The server adds only the first of those tokens.`];
}

/** By id. tokenizer_config.json may add tokens that tokenizer.json lacks. */
function addedTokens(tokenizer: JsonFields, config: JsonFields): Map<number, JsonFields> {
  const extra = config.section("added_tokens_decoder");
  return new Map([
    ...tokenizer.sections("added_tokens").map((token) => [token.number("id") ?? -1, token] as const),
    ...Object.keys(extra.json).map((id) => [Number(id), extra.section(id)] as const),
  ]);
}

/** libllama needs one token, spelled like no other, for each row of the embeddings: no more and no fewer. */
function listTokens(
  model: JsonFields,
  added: ReadonlyMap<number, JsonFields>,
  size: number,
  isByteLevel: boolean,
): Tokens {
  const ids = new Map<string, number>();
  const spellings = new Array<string>(size);
  const types = new Int32Array(size).fill(TOKEN_TYPES.unused);
  const place = (id: number, spelling: string, type: number): void => {
    ids.set(spelling, id);
    spellings[id] = spelling;
    types[id] = type;
  };
  const vocabulary = model.section("vocab").json;
  for (const spelling in vocabulary) {
    const id = Number(vocabulary[spelling]);
    if (!(id < size)) throw new Unsupported(`its tokenizer has a token ${id}, and its vocab_size is only ${size}`);
    place(id, spelling, !isByteLevel && /^<0x[0-9A-F]{2}>$/.test(spelling) ? TOKEN_TYPES.byte : TOKEN_TYPES.normal);
  }
  for (const [id, token] of added) {
    const spelling = token.string("content");
    // Gemma's text models have an image token with no embedding.
    if (!spelling || !(id < size) || (ids.get(spelling) ?? id) !== id) continue;
    // libllama prints a user-defined token as it is spelled, so a run of marked spaces has to stay a normal one.
    const isSpaced = !isByteLevel && spelling.includes(SPACE_MARK) && ids.has(spelling);
    if (token.flag("special")) place(id, spelling, TOKEN_TYPES.control);
    else if (!isSpaced) place(id, spelling, TOKEN_TYPES.userDefined);
  }
  return { ids, spellings: Array.from(spellings, (spelling, id) => spelling ?? `[PAD${id}]`), types };
}

/** libllama's SentencePiece joins the pair that makes the best-scoring token, so earlier merges score higher. */
function scores({ ids, spellings }: Tokens, merges: readonly string[]): Float32Array {
  const result = new Float32Array(spellings.length).fill(-merges.length);
  for (let rank = merges.length - 1; rank >= 0; rank--) {
    const id = ids.get((merges[rank] as string).replace(" ", ""));
    if (id !== undefined) result[id] = -rank;
  }
  return result;
}

/** The tokens that begin and end a text. Left unset, they would be whatever libllama finds at ids of its choosing. */
function endsMetadata(
  { ids }: Tokens,
  tokenizer: JsonFields,
  configs: readonly JsonFields[],
  model: JsonFields,
): Metadata {
  const named = (key: string): number | undefined => {
    const token = configs.map((config) => config.get(key)).find(Boolean);
    const fromModel = [model.get(`${key}_id`)].flat()[0];
    const fallback = typeof fromModel === "number" ? fromModel : undefined;
    return (token ? ids.get(String(isObject(token) ? token.content : token)) : undefined) ?? fallback;
  };
  const frame = frameOf(tokenizer);
  const [first, last] = [frame[0], frame.at(-1)];
  // Qwen3-Embedding ends each text with another token than the one that it names.
  const eos = (last === undefined ? undefined : ids.get(last)) ?? named("eos_token");
  const bos = (first === undefined ? undefined : ids.get(first)) ?? named("bos_token") ?? eos;
  if (eos === undefined || bos === undefined) {
    throw new Unsupported("neither its tokenizer nor its config has an eos_token");
  }
  return {
    "tokenizer.ggml.bos_token_id": { u32: bos },
    "tokenizer.ggml.eos_token_id": { u32: eos },
    "tokenizer.ggml.add_bos_token": first !== undefined,
    "tokenizer.ggml.add_eos_token": last !== undefined && ids.get(last) === eos,
  };
}
