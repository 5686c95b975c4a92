// How a model embeds or reranks, and the GGUF keys that record it.

import type { HeadStep, PoolingMode, Reading } from "../../ffi/pooler.ts";

/** How a classifier's logits become what `/classify` gives. */
export type Squash = "softmax" | "sigmoid" | "none";

export interface Classes {
  readonly labels: readonly string[];
  readonly squash: Squash;
  /** Whether it labels each token, and not the whole text. */
  readonly perToken: boolean;
  /** Whether its head gives the logits of "yes" and "no", whose difference is its one score. */
  readonly contrasts: boolean;
}

/** sentence-transformers' prompts: texts that go before an input. */
export interface Prefixes {
  readonly named: Readonly<Record<string, string>>;
  readonly usual?: string;
  /** Whether their tokens count in the pooling. */
  readonly pooled: boolean;
}

/** How a model that does not generate turns an input into a vector, or with the mode `rank` into logits. */
export interface Pooling {
  readonly mode: PoolingMode;
  readonly reads: Reading;
  readonly head: readonly HeadStep[];
  /** Set with the mode `rank`. */
  readonly classes?: Classes;
  readonly prefixes?: Prefixes;
  /** Whether it is a decoder that is read at its last token, so that an input can be fed in parts. */
  readonly streams: boolean;
  /** The length of its vectors. */
  readonly width: number;
  /** Whether a vector is scaled to length 1, or a score goes through a sigmoid, unless a request says otherwise. */
  readonly activates: boolean;
  /** The input length that it was tuned for, where that is declared. */
  readonly usualLength?: number;
  /** The token that ends every input. */
  readonly closer?: number;
  /** What an encoder puts between the two texts of a pair. Without it, they are joined as text. */
  readonly separator?: readonly number[];
  /** Whether the second text of a pair is a segment of its own. */
  readonly segments: boolean;
  /** The prompt in which a reranker expects a pair, with `{query}`, `{document}` and perhaps `{instruction}`. */
  readonly prompt?: string;
}

/** The GGUF keys for what a checkpoint declares and llama.cpp has no key for. */
export const POOLING_KEYS = {
  activates: "plumbline.pooling.activates",
  usualLength: "plumbline.pooling.usual_length",
  prompt: "plumbline.pooling.prompt",
  /** What a classifier reads, and the activation of its hidden layer or of an embedder's dense one. */
  reads: "plumbline.pooling.reads",
  activation: "plumbline.pooling.activation",
  squash: "plumbline.pooling.squash",
  perToken: "plumbline.pooling.per_token",
  /** A Unigram tokenizer's `Spaces`, and whether it drops the white space that ends a text. */
  spaces: "plumbline.tokenizer.spaces",
  trimsEnd: "plumbline.tokenizer.trims_end",
  stripsMarks: "plumbline.tokenizer.strips_marks",
} as const;

/** The text that Qwen3-Reranker was trained to answer with "yes" or "no". */
export const QWEN3_RERANKER = {
  prompt:
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the Instruct " +
    'provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n' +
    "<Instruct>: {instruction}\n<Query>: {query}\n<Document>: {document}<|im_end|>\n" +
    "<|im_start|>assistant\n<think>\n\n</think>\n\n",
  instruction: "Given a web search query, retrieve relevant passages that answer the query",
} as const;
