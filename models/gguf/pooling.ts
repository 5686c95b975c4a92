// Reads from a GGUF's keys how the model embeds or reranks.

import { SetupError } from "../../common/setup-error.ts";
import { activations, type HeadStep, type PoolingMode, poolingTypes, type Reading } from "../../ffi/pooler.ts";
import { type Classes, POOLING_KEYS, type Pooling, QWEN3_RERANKER } from "../metadata/pooling.ts";
import { partsOf } from "./choose.ts";
import { type GgufHeader, readGgufHeader } from "./read.ts";

/** A matrix's number of outputs, if the file has it. */
function rowsOf({ tensors }: GgufHeader, name: string | undefined): number | undefined {
  const shape = tensors.find((tensor) => tensor.name === `${name}.weight`)?.shape;
  return shape && (shape.at(-2) ?? 1);
}

/** The steps after pooling: a classifier, or sentence-transformers' dense layers. */
function readHead(header: GgufHeader, mode: PoolingMode): HeadStep[] {
  const { metadata } = header;
  const architecture = metadata.get("general.architecture");
  const has = (tensor: string): boolean => rowsOf(header, tensor) !== undefined;
  const linear = (tensor: string): HeadStep[] => (has(tensor) ? [{ operation: "linear", tensor }] : []);
  const named = metadata.get(POOLING_KEYS.activation);
  const declared = activations.filter((name) => name === named).map((operation) => ({ operation }));
  // EmbeddingGemma's dense layers are in libllama's graph.
  if (mode !== "rank") return named ? [...linear("cls.output"), ...declared] : [];
  if (!has("cls")) return linear("cls.output");
  // DistilBERT is the one BERT with no segment embeddings.
  const isDistilled = architecture === "bert" && !has("token_types");
  const usual = architecture === "modern-bert" ? "gelu" : isDistilled ? "relu" : "tanh";
  const epsilon = Number(metadata.get(`${architecture}.attention.layer_norm_epsilon`));
  const norm: HeadStep[] = has("cls.norm") ? [{ operation: "norm", tensor: "cls.norm", epsilon }] : [];
  return [...linear("cls"), ...(named ? declared : [{ operation: usual } as const]), ...norm, ...linear("cls.output")];
}

function readClasses(path: string, { metadata }: GgufHeader, count: number, streams: boolean): Classes {
  const declared = (["softmax", "sigmoid", "none"] as const).find((name) => name === metadata.get(POOLING_KEYS.squash));
  const contrasts = streams && count === 2 && !declared;
  const length = contrasts ? 1 : count;
  const key = `${metadata.get("general.architecture")}.classifier.output_labels`;
  const names = length > 1 ? readGgufHeader(partsOf(path)[0], (each) => each === key).metadata.get(key) : undefined;
  const usual = length > 1 ? "softmax" : metadata.get(POOLING_KEYS.activates) === false ? "none" : "sigmoid";
  return {
    labels: Array.from({ length }, (_, at) => String((Array.isArray(names) ? names[at] : undefined) ?? `LABEL_${at}`)),
    squash: declared ?? usual,
    perToken: metadata.get(POOLING_KEYS.perToken) === true,
    contrasts,
  };
}

/** What a GGUF model says of its pooling. Undefined for one that generates. `asked` stands in for its mode. */
export function readPooling(path: string, header: GgufHeader, asked?: Reading): Pooling | undefined {
  const { metadata } = header;
  const architecture = metadata.get("general.architecture");
  const number = (key: string): number | undefined => (metadata.has(key) ? Number(metadata.get(key)) : undefined);
  const isEncoder = metadata.get(`${architecture}.attention.causal`) === false || architecture === "gemma-embedding";
  const type = number(`${architecture}.pooling_type`);
  const declared = (Object.keys(poolingTypes) as PoolingMode[]).find((mode) => poolingTypes[mode] === type);
  const [pooler, labels] = [rowsOf(header, "cls"), rowsOf(header, "cls.output")];
  const isModern = architecture === "modern-bert";
  // llama.cpp's converter leaves an encoder's pooling out unless sentence-transformers declared one. It also keeps the
  // hidden layer of ModernBERT's head for masked words.
  const scores = (isModern ? labels : (pooler ?? labels)) !== undefined;
  const mode =
    asked ?? declared ?? (isEncoder && /bert/.test(`${architecture}`) ? (scores ? "rank" : "cls") : undefined);
  if (mode === undefined) return undefined;

  const isWordPiece = metadata.get("tokenizer.ggml.model") === "bert";
  const isRecurrent = metadata.has(`${architecture}.ssm.state_size`);
  const streams = !isEncoder && !isRecurrent && (mode === "last" || mode === "rank");
  if (mode === "rank" && architecture === "bert" && pooler === undefined && !metadata.has(POOLING_KEYS.perToken)) {
    throw new SetupError(
      `${path} is a reranker without BERT's pooler, which llama.cpp's converter drops, so it would rank wrongly. Serve the model's safetensors instead.`,
    );
  }
  if (mode === "rank" && !scores) {
    throw new SetupError(`${path} is a reranker with no classifier weights. Serve the model's safetensors instead.`);
  }
  const head = readHead(header, mode);
  const width =
    rowsOf(header, head.findLast(({ operation }) => operation === "linear")?.tensor) ??
    number(`${architecture}.embedding_length_out`) ??
    number(`${architecture}.embedding_length`) ??
    0;
  // llama.cpp's files have no key for what ModernBERT's classifier reads, and libllama takes the mean.
  const averages = isModern && metadata.get(POOLING_KEYS.reads) !== "cls";
  const classified: Reading = isEncoder ? (averages ? "mean" : "cls") : "last";

  // The defaults are libllama's, and so is the spelling of "seperator".
  const separator = number("tokenizer.ggml.seperator_token_id") ?? (isWordPiece ? 102 : undefined);
  const eos = number("tokenizer.ggml.add_eos_token") ? number("tokenizer.ggml.eos_token_id") : undefined;
  // BERT and ModernBERT have one token between a pair's texts, and RoBERTa two.
  const between = (isWordPiece || isModern ? [separator ?? eos] : [eos, separator]).filter(
    (token) => token !== undefined,
  );
  const prompt = (metadata.get(POOLING_KEYS.prompt) ?? metadata.get("tokenizer.chat_template.rerank"))?.toString();
  return {
    mode,
    streams,
    reads: mode === "rank" ? classified : mode,
    head,
    classes: mode === "rank" ? readClasses(path, header, width, streams) : undefined,
    width,
    activates: metadata.get(POOLING_KEYS.activates) !== false,
    usualLength: number(POOLING_KEYS.usualLength),
    closer: isWordPiece ? separator : eos,
    separator: isEncoder ? between : undefined,
    segments: isWordPiece,
    // llama.cpp's converter writes the usual instruction into the prompt, where a request could not replace it.
    prompt: prompt?.replace(QWEN3_RERANKER.instruction, "{instruction}"),
  };
}
