// Maps what all decoder-only transformers share: the sizes, the embeddings and the head.

import type { Json } from "../../../../common/json.ts";
import { SetupError } from "../../../../common/setup-error.ts";
import { Unsupported } from "../../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../../files/json-fields.ts";
import type { Metadata } from "../../../gguf/write.ts";
import { asF32 } from "../../tensors/floats.ts";
import { range, rowCount, type Tensor } from "../../tensors/tensor.ts";
import type { Weights } from "../../weights/weights.ts";
import type { ModelMapping, Tensors } from "../architecture.ts";
import { describeRope, type Rope } from "./rope.ts";

/** What sets one decoder-only transformer apart from the rest. */
export interface Decoder {
  readonly metadata?: Metadata;
  /** Applied to the final norm's weight. */
  readonly norm?: Norm;
  /** The one `hidden_act` that the graph has, if that is not SiLU. */
  readonly activation?: string;
  /** Whether the graph wants a head of its own even when that is tied to the embeddings. */
  readonly repeatsHead?: boolean;
  /** The final norm's names in GGUF and in the checkpoint, if they are not the usual ones. */
  readonly finalNorm?: readonly [to: string, from: string];
  /** In place of the usual kinds. */
  readonly rope?: Rope;
  /** Whether the graph reads `rope_freqs`, which Llama 3's rope scaling needs. */
  readonly takesRopeFactors?: boolean;
  /** For a model that does not generate: the tensors that take the place of its language-model head. */
  readonly head?: (weights: Weights) => Tensors;
  /** A layer's tensors, named as in GGUF after `blk.N.`. */
  layer(weights: Weights, index: number): Tensors;
}

export type Norm = (weight: Tensor) => Tensor;

/** For norms that multiply by 1 + weight. ggml's multiply by the weight. */
export const zeroCentred: Norm = (weight) => asF32(weight, (value) => value + 1);

export function headSize(config: JsonFields): number {
  return config.size("head_dim", Math.floor(config.size("hidden_size") / config.size("num_attention_heads")));
}

export function keyHeadCount(config: JsonFields): number {
  return config.size("num_key_value_heads", config.size("num_attention_heads"));
}

/** Refuses a config whose setting differs from the one value that libllama's graph has built in. */
export function requireSetting(config: JsonFields, key: string, only: Json): void {
  const [found, wanted] = [config.get(key) ?? only, only].map((value) => JSON.stringify(value));
  if (found !== wanted) throw new Unsupported(`its config sets ${key} to ${found}, and the engine only has ${wanted}`);
}

/** For a graph whose heads must together be as wide as the model. */
export function requireEvenHeads(config: JsonFields): void {
  requireSetting(config, "head_dim", config.size("hidden_size") / config.size("num_attention_heads"));
}

/** The sliding window, if it is shorter than the context and so makes a difference. */
export function slidingWindow(config: JsonFields): number | undefined {
  const window = config.number("sliding_window");
  return window !== undefined && window < config.size("max_position_embeddings") ? window : undefined;
}

/** For a graph with no sliding window. Up to the window's length, that makes no difference. */
export function withinWindow(model: ModelMapping, config: JsonFields): ModelMapping {
  const window = slidingWindow(config);
  if (window === undefined) return model;
  return {
    ...model,
    metadata: { ...model.metadata, context_length: { u32: window } },
    notes: [...(model.notes ?? []), `The context is limited to this model's sliding window of ${window} tokens.`],
  };
}

/** For a graph that rotates all of each head, and aborts if it is told otherwise. */
export function requireWholeRope(config: JsonFields): void {
  requireSetting(config.section("rope_parameters"), "partial_rotary_factor", 1);
}

/** Marks the layers of kind `kind` with 1. Without `layer_types`, all are but every `period`th, which attends fully. */
export function layersOfKind(config: JsonFields, kind: string, period: number): Int32Array {
  const types = config.list("layer_types");
  return Int32Array.from(range(config.size("num_hidden_layers")), (index) => {
    const type = types ? types[index] : (index + 1) % period === 0 ? "full_attention" : kind;
    if (type !== kind && type !== "full_attention") throw config.fault("layer_types", `${kind} or full_attention`);
    return Number(type === kind);
  });
}

export function describeDecoder(config: JsonFields, decoder: Decoder): ModelMapping {
  requireSetting(config, "hidden_act", decoder.activation ?? "silu");
  requireSetting(config, "use_sliding_window", false);
  const layerCount = config.size("num_hidden_layers");
  const rope = decoder.rope ?? describeRope(config, headSize(config));
  if (rope.factors && !decoder.takesRopeFactors) {
    throw new Unsupported("only Llama and Mistral take llama3 rope scaling");
  }
  const isTied = config.flag("tie_word_embeddings");
  return {
    layerCount,
    metadata: {
      block_count: { u32: layerCount },
      embedding_length: { u32: config.size("hidden_size") },
      feed_forward_length: { u32: config.size("intermediate_size", config.number("moe_intermediate_size")) },
      "attention.head_count": { u32: config.size("num_attention_heads") },
      "attention.head_count_kv": { u32: keyHeadCount(config) },
      "attention.key_length": { u32: headSize(config) },
      "attention.value_length": { u32: headSize(config) },
      "attention.layer_norm_rms_epsilon": { f32: config.number("rms_norm_eps") ?? 1e-6 },
      ...rope.metadata,
      ...decoder.metadata,
    },
    tensors(weights) {
      const embedding = weights.get("embed_tokens.weight");
      checkEmbedding(embedding, config);
      const head = isTied === false && !decoder.head ? weights.get("lm_head.weight") : weights.find("lm_head.weight");
      const ownHead = isTied && head && isCopy(head, embedding) ? undefined : head;
      const [normTo, normFrom] = decoder.finalNorm ?? ["output_norm", "norm"];
      const norm = weights.get(`${normFrom}.weight`);
      const layers = range(layerCount).flatMap((index) => {
        const tensors = Object.entries(decoder.layer(weights.under(`layers.${index}`), index));
        return tensors.map(([name, tensor]) => [`blk.${index}.${name}`, tensor]);
      });
      return {
        "token_embd.weight": embedding,
        "rope_freqs.weight": rope.factors,
        ...rope.tensors,
        ...Object.fromEntries(layers),
        [`${normTo}.weight`]: decoder.norm?.(norm) ?? norm,
        "output.weight": ownHead ?? (decoder.repeatsHead ? embedding : undefined),
        ...(decoder.head && { "output.weight": undefined, ...decoder.head(weights) }),
      };
    },
  };
}

export function checkEmbedding({ shape }: Tensor, config: JsonFields, width: string = "hidden_size"): void {
  const due = [config.size("vocab_size"), config.size(width)];
  if (`${shape}` === `${due}`) return;
  throw new SetupError(`vocab_size and ${width} in ${config.origin} are [${due}], but the embeddings are [${shape}].`);
}

/** Some tied checkpoints store the head as well, and some that claim to be tied are not. A few rows tell which. */
export function isCopy(head: Tensor, embedding: Tensor): boolean {
  if (head.type !== embedding.type || `${head.shape}` !== `${embedding.shape}`) return false;
  const sample = range(16, (step) => Math.floor((step * rowCount(head.shape)) / 16));
  return Buffer.compare(head.rows(sample), embedding.rows(sample)) === 0;
}
