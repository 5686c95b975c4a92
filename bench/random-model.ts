// Writes a GGUF model with random weights in a published shape, for timing what is too large to download.
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildFolder } from "../ffi/build/steps.ts";
import { elementCount, tensorBytes } from "../models/gguf/format.ts";
import { type GgufTensor, type Metadata, writeGguf } from "../models/gguf/write.ts";
import { type RandomType, randomWeights } from "./random-blocks.ts";
import { type Precision, precisions, type Shape } from "./shapes.ts";

/** The tokens before this one are single bytes, which are not all valid text. */
const firstWord = 256;
const [attentionInterval, convolution] = [4, 4];

export function randomPrompt(shape: Shape, between: (least: number, most: number) => number, length: number): number[] {
  return Array.from({ length }, () => between(firstWord, shape.vocabulary - 2));
}

export function vocabulary(size: number): string[] {
  let hidden = 0;
  const isVisible = (byte: number): boolean => byte > 32 && byte !== 173 && (byte < 127 || byte > 160);
  const bytes = Array.from({ length: firstWord }, (_, byte) =>
    String.fromCharCode(isVisible(byte) ? byte : 256 + hidden++),
  );
  const words = Array.from({ length: size - firstWord - 1 }, (_, index) => `Ġ${index.toString(36)}`);
  return [...bytes, ...words, "<|endoftext|>"];
}

function metadata(shape: Shape): Metadata {
  const { architecture, experts, linear } = shape;
  const sizes = {
    context_length: 40_960,
    embedding_length: shape.width,
    block_count: shape.layers,
    feed_forward_length: shape.feedForward,
    "attention.head_count": shape.heads,
    "attention.head_count_kv": shape.keyHeads,
    "attention.key_length": shape.headSize,
    "attention.value_length": shape.headSize,
    ...(architecture === "gpt-oss" && { "attention.sliding_window": 128 }),
    ...(experts && {
      expert_count: experts.count,
      expert_used_count: experts.used,
      expert_feed_forward_length: shape.feedForward,
    }),
    ...(linear && {
      expert_shared_feed_forward_length: shape.feedForward,
      full_attention_interval: attentionInterval,
      "rope.dimension_count": shape.headSize / 4,
      ...{ "ssm.conv_kernel": convolution, "ssm.state_size": linear.size, "ssm.group_count": linear.keys },
      ...{ "ssm.time_step_rank": linear.values, "ssm.inner_size": linear.values * linear.size },
    }),
  };
  return {
    "general.architecture": architecture,
    [`${architecture}.rope.dimension_sections`]: linear && Int32Array.of(11, 11, 10, 0),
    ...Object.fromEntries(Object.entries(sizes).map(([key, u32]) => [`${architecture}.${key}`, { u32 }])),
    [`${architecture}.attention.layer_norm_rms_epsilon`]: { f32: 1e-6 },
    [`${architecture}.rope.freq_base`]: { f32: 1e6 },
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "qwen2",
    "tokenizer.ggml.tokens": vocabulary(shape.vocabulary),
    "tokenizer.ggml.token_type": new Int32Array(shape.vocabulary).fill(1).fill(3, -1),
    "tokenizer.ggml.merges": ["Ġ a"],
    "tokenizer.ggml.eos_token_id": { u32: shape.vocabulary - 1 },
    "tokenizer.ggml.add_bos_token": false,
  };
}

/**
 * A matrix has a variance of 1 / columns, so that it keeps the size of its input. The output matrix is the model's own
 * even where Qwen3 ties it to the embedding: a tied random model repeats its last token for ever.
 */
function tensors(shape: Shape, precision: Precision): GgufTensor[] {
  const { vocabulary, layers, width, feedForward, heads, keyHeads, headSize, experts } = shape;
  const weights = randomWeights();
  const typeOf = (matrix: string, layer = 0): RandomType => precisions[precision](matrix, [layer, layers]);
  const random = (name: string, type: RandomType, extents: number[], columns = extents.at(-1) ?? 1): GgufTensor => ({
    name: `${name}.weight`,
    type,
    shape: extents,
    chunks: () => weights(type, elementCount(extents), columns ** -0.5),
  });
  const filled = (name: string, value: number, ...extents: number[]): GgufTensor => ({
    name,
    type: "F32",
    shape: extents,
    chunks: () => [new Float32Array(elementCount(extents)).fill(value)],
  });
  const layer = (index: number): GgufTensor[] => {
    const norm = (name: string, size: number): GgufTensor => filled(`${name}.weight`, 1, size);
    const linear = (name: string, extents: number[], type = typeOf(name, index)): GgufTensor[] => [
      random(name, type, extents),
      ...(shape.architecture === "gpt-oss" ? [filled(`${name}.bias`, 0, ...extents.slice(0, -1))] : []),
    ];
    const feed = (name: string, ...extents: number[]): GgufTensor[] =>
      experts ? linear(`${name}_exps`, [experts.count, ...extents]) : linear(name, extents);
    const attention = (): GgufTensor[] => [
      ...(shape.architecture === "gpt-oss"
        ? [filled("attn_sinks.weight", 0, heads)]
        : [norm("attn_q_norm", headSize), norm("attn_k_norm", headSize)]),
      // A hybrid's queries come with a gate.
      ...linear("attn_q", [(shape.linear ? 2 : 1) * heads * headSize, width]),
      ...linear("attn_k", [keyHeads * headSize, width]),
      ...linear("attn_v", [keyHeads * headSize, width]),
      ...linear("attn_output", [width, heads * headSize]),
    ];
    const linearAttention = ({ keys, values, size }: NonNullable<Shape["linear"]>): GgufTensor[] => [
      ...[norm("ssm_norm", size), filled("ssm_a", -0.1, values), filled("ssm_dt.bias", 0, values)],
      ...linear("attn_qkv", [(2 * keys + values) * size, width]),
      ...linear("ssm_conv1d", [(2 * keys + values) * size, convolution], "F32"),
      ...linear("attn_gate", [values * size, width]),
      ...["ssm_alpha", "ssm_beta"].flatMap((name) => linear(name, [values, width])),
      ...linear("ssm_out", [width, values * size]),
    ];
    const sharedExpert = (): GgufTensor[] => [
      ...["ffn_gate_shexp", "ffn_up_shexp"].flatMap((name) => linear(name, [feedForward, width])),
      ...[...linear("ffn_down_shexp", [width, feedForward]), ...linear("ffn_gate_inp_shexp", [width], "F32")],
    ];
    return [
      norm("attn_norm", width),
      norm(shape.architecture === "qwen3" ? "ffn_norm" : "post_attention_norm", width),
      ...(shape.linear && (index + 1) % attentionInterval !== 0 ? linearAttention(shape.linear) : attention()),
      ...(shape.linear ? sharedExpert() : []),
      ...(experts ? linear("ffn_gate_inp", [experts.count, width], "F32") : []),
      ...feed("ffn_gate", feedForward, width),
      ...feed("ffn_up", feedForward, width),
      ...feed("ffn_down", width, feedForward),
    ].map((tensor) => ({ ...tensor, name: `blk.${index}.${tensor.name}` }));
  };
  const words = random("output", typeOf("output"), [vocabulary - firstWord, width]);
  // The single bytes get a logit of 0, far below the likeliest, so that every reply is valid text.
  const bytes = new Uint8Array(tensorBytes({ type: words.type, shape: [firstWord, width] }));
  return [
    // A variance of 1 keeps a token's identity through the layers. With less, all tokens would pick the same experts.
    random("token_embd", typeOf("token_embd"), [vocabulary, width], 1),
    filled("output_norm.weight", 1, width),
    { ...words, shape: [vocabulary, width], chunks: () => [bytes, ...words.chunks()] },
    ...Array.from({ length: layers }, (_, index) => layer(index)).flat(),
  ];
}

/** The bytes of weights that decoding one token reads: all but the embedding and the experts that are not picked. */
export function bytesPerToken(shape: Shape, precision: Precision): number {
  const picked = shape.experts ? shape.experts.used / shape.experts.count : 1;
  const share = (name: string): number => (name.startsWith("token_embd") ? 0 : name.includes("_exps") ? picked : 1);
  return tensors(shape, precision).reduce((sum, tensor) => sum + share(tensor.name) * tensorBytes(tensor), 0);
}

export function randomModelPath(shape: Shape, precision: Precision): string {
  return join(buildFolder, "random-models", `${shape.name}-${precision}.gguf`);
}

/** The model's path. It is written on first use. */
export async function randomModel(shape: Shape, precision: Precision): Promise<string> {
  const path = randomModelPath(shape, precision);
  if (existsSync(path)) return path;
  console.error(`Writing ${path}`);
  mkdirSync(dirname(path), { recursive: true });
  await writeGguf(`${path}.part`, metadata(shape), tensors(shape, precision));
  renameSync(`${path}.part`, path);
  return path;
}
