// Converts Phi-3, Phi-3.5 and Phi-4, which share a class.

import type { JsonFields } from "../../files/json-fields.ts";
import { vector } from "../tensors/floats.ts";
import { range } from "../tensors/tensor.ts";
import type { Architecture } from "./architecture.ts";
import { fusedFeedForward, LLAMA_NORMS, norms, pairedAttention, splitRows } from "./parts/blocks.ts";
import { describeDecoder, headSize, keyHeadCount, requireEvenHeads, withinWindow } from "./parts/decoder.ts";
import { describeLongRope } from "./parts/rope.ts";

export const phi3: Architecture = {
  title: "Phi-3/4",
  classes: ["Phi3ForCausalLM"],
  ggufName: "phi3",
  defaults: { max_position_embeddings: 4096, rms_norm_eps: 1e-5 },
  dropsScale: /\.ffn_/,
  describe(config) {
    requireEvenHeads(config);
    const original = longRopeThreshold(config);
    const model = describeDecoder(config, {
      rope: original === undefined ? undefined : describeLongRope(config, headSize(config), original),
      layer: (layer) => ({
        ...norms(layer, LLAMA_NORMS),
        "attn_qkv.weight": layer.get("self_attn.qkv_proj.weight"),
        "attn_output.weight": layer.get("self_attn.o_proj.weight"),
        ...fusedFeedForward(layer.under("mlp")),
      }),
    });
    const note = `LongRoPE uses its long factors unless --max-model-len is ${original} or less.`;
    return withinWindow({ ...model, notes: original === undefined ? [] : [note] }, config);
  },
};

/** The first releases called LongRoPE `su`, and Transformers reads their `yarn` as that too. */
function longRopeThreshold(config: JsonFields): number | undefined {
  const rope = config.section("rope_parameters");
  if (!["longrope", "su", "yarn"].includes(rope.string("rope_type") ?? "")) return undefined;
  return config.size("original_max_position_embeddings", rope.size("original_max_position_embeddings", 4096));
}

/** A sink with this score takes no share of the attention. */
const NO_SINK = -1e30;

/**
 * The 4k models look back 2,047 tokens, and libllama's Phi-3 graph has no sliding window. Its graph for Granite with
 * windows is Llama's otherwise, once the sinks are silenced.
 */
export const phi3Windowed: Architecture = {
  ...phi3,
  ggufName: "granite_swa",
  suits(config) {
    const window = config.number("sliding_window") ?? Number.POSITIVE_INFINITY;
    const isWhole = (config.section("rope_parameters").number("partial_rotary_factor") ?? 1) === 1;
    return window < config.size("max_position_embeddings", 4096) && isWhole && !longRopeThreshold(config);
  },
  describe(config) {
    const heads = config.size("num_attention_heads");
    const [queries, keys] = [heads * headSize(config), keyHeadCount(config) * headSize(config)];
    const size = config.size("intermediate_size");
    return describeDecoder(config, {
      metadata: {
        logit_scale: { f32: 1 },
        "attention.sliding_window": { u32: config.size("sliding_window") },
        "attention.sliding_window_pattern": new Int32Array(config.size("num_hidden_layers")).fill(1),
      },
      layer: (layer) => ({
        ...norms(layer, LLAMA_NORMS),
        ...pairedAttention(
          splitRows(layer.get("self_attn.qkv_proj.weight"), { attn_q: queries, attn_k: keys, attn_v: keys }),
          config,
        ),
        "attn_output.weight": layer.get("self_attn.o_proj.weight"),
        "attn_sinks.weight": vector(range(heads, () => NO_SINK)),
        ...splitRows(layer.get("mlp.gate_up_proj.weight"), { ffn_gate: size, ffn_up: size }),
        "ffn_down.weight": layer.get("mlp.down_proj.weight"),
      }),
    });
  },
};
