// Reads from a GGUF's keys how the model embeds or reranks.

import { SetupError } from "../../common/setup-error.ts";
import { type PoolingMode, poolingTypes } from "../../ffi/pooler.ts";
import { POOLING_KEYS, type Pooling, QWEN3_RERANKER } from "../metadata/pooling.ts";
import type { GgufHeader } from "./read.ts";

/** What a GGUF model says of its pooling. Undefined for one that generates. */
export function readPooling(path: string, { metadata, tensors }: GgufHeader): Pooling | undefined {
  const architecture = metadata.get("general.architecture");
  const number = (key: string): number | undefined => (metadata.has(key) ? Number(metadata.get(key)) : undefined);
  const rowsOf = (name: string): number | undefined => {
    const shape = tensors.find((tensor) => tensor.name === name)?.shape;
    return shape && (shape.at(-2) ?? 1);
  };
  const isEncoder = metadata.get(`${architecture}.attention.causal`) === false;
  const type = number(`${architecture}.pooling_type`);
  const declared = (Object.keys(poolingTypes) as PoolingMode[]).find((mode) => poolingTypes[mode] === type);
  const [pooler, labels] = [rowsOf("cls.weight"), rowsOf("cls.output.weight")];
  // llama.cpp's converter leaves an encoder's pooling out unless sentence-transformers declared one.
  const mode =
    declared ?? (isEncoder && /bert/.test(`${architecture}`) ? ((pooler ?? labels) ? "rank" : "cls") : undefined);
  if (mode === undefined) return undefined;

  const isWordPiece = metadata.get("tokenizer.ggml.model") === "bert";
  const isRecurrent = metadata.has(`${architecture}.ssm.state_size`);
  const streams = !isEncoder && !isRecurrent && (mode === "last" || mode === "rank");
  if (mode === "rank" && architecture === "bert" && pooler === undefined) {
    throw new SetupError(
      `${path} is a reranker without BERT's pooler, which llama.cpp's converter drops, so it would rank wrongly. Serve the model's safetensors instead.`,
    );
  }
  if (mode === "rank" && (labels ?? 1) > (streams ? 2 : 1)) {
    throw new SetupError(`${path} is a classifier with ${labels} labels. Only one with a single score can rerank.`);
  }

  // The defaults are libllama's, and so is the spelling of "seperator".
  const separator = number("tokenizer.ggml.seperator_token_id") ?? (isWordPiece ? 102 : undefined);
  const eos = number("tokenizer.ggml.add_eos_token") ? number("tokenizer.ggml.eos_token_id") : undefined;
  // BERT has one token between a pair's texts, and RoBERTa two.
  const between = (isWordPiece ? [separator] : [eos, separator]).filter((token) => token !== undefined);
  const prompt = (metadata.get(POOLING_KEYS.prompt) ?? metadata.get("tokenizer.chat_template.rerank"))?.toString();
  return {
    mode,
    streams,
    width: number(`${architecture}.embedding_length_out`) ?? number(`${architecture}.embedding_length`) ?? 0,
    activates: metadata.get(POOLING_KEYS.activates) !== false,
    usualLength: number(POOLING_KEYS.usualLength),
    closer: isWordPiece ? separator : eos,
    separator: isEncoder ? between : undefined,
    // llama.cpp's converter writes the usual instruction into the prompt, where a request could not replace it.
    prompt: prompt?.replace(QWEN3_RERANKER.instruction, "{instruction}"),
  };
}
