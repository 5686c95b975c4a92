// Converts Granite: Llama with four multipliers, and perhaps experts or Mamba-2 layers.

import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import { asF32 } from "../tensors/floats.ts";
import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, ModelMapping, Tensors } from "./architecture.ts";
import { llamaAttention } from "./llama.ts";
import { expertCounts } from "./mixtral.ts";
import { LLAMA_NORMS, norms, splitRows } from "./parts/blocks.ts";
import { describeDecoder, keyHeadCount, requireSetting, requireWholeRope } from "./parts/decoder.ts";
import { denseMlp, type Mlp } from "./parts/experts.ts";
import { describeMamba } from "./parts/mamba.ts";

export const granite: Architecture = {
  title: "Granite",
  classes: ["GraniteForCausalLM"],
  ggufName: "granite",
  defaults: { max_position_embeddings: 2048 },
  dropsScale: /\.ffn_/,
  describe: (config) =>
    describe(config, {}, (layer) => ({ ...llamaAttention(layer, config), ...denseMlp.tensors(layer.under("mlp")) })),
};

export const graniteMoe: Architecture = {
  ...granite,
  classes: ["GraniteMoeForCausalLM", "GraniteMoeSharedForCausalLM"],
  ggufName: "granitemoe",
  defaults: { ...granite.defaults, num_local_experts: 8, num_experts_per_tok: 2 },
  describe(config) {
    const mlp = describeMlp(config);
    return describe(config, mlp.metadata, (layer) => ({ ...llamaAttention(layer, config), ...mlp.tensors(layer) }));
  },
};

/** Granite 4.0 has one class, whether or not a model has experts or Mamba layers. */
export const granite4: Architecture = {
  ...granite,
  classes: ["GraniteMoeHybridForCausalLM"],
  defaults: { ...graniteMoe.defaults, shared_intermediate_size: 1024 },
  describe(config) {
    const mlp = describeMlp(config);
    const isMamba = mambaLayers(config);
    const mamba = isMamba.includes(true) ? graniteMamba(config) : undefined;
    const metadata: Metadata = {
      ...mlp.metadata,
      ...mamba?.metadata,
      // For Granite, libllama takes this key to say whether there is any rope.
      "rope.scaling.finetuned": config.string("position_embedding_type") === "rope",
      ...(mamba && { "attention.head_count_kv": Int32Array.from(isMamba, (is) => (is ? 0 : keyHeadCount(config))) }),
    };
    return describe(config, metadata, (layer, index) => ({
      ...(mamba && isMamba[index]
        ? { ...norms(layer, LLAMA_NORMS), ...mamba.tensors(layer.under("mamba")) }
        : llamaAttention(layer, config)),
      ...mlp.tensors(layer),
    }));
  },
};

/** Only a model with Mamba layers pays for a state that cannot be rewound. */
export const granite4Hybrid: Architecture = {
  ...granite4,
  ggufName: "granitehybrid",
  suits: (config) => mambaLayers(config).includes(true),
};

function describe(
  config: JsonFields,
  metadata: Metadata,
  layer: (weights: Weights, index: number) => Tensors,
): ModelMapping {
  requireWholeRope(config);
  // libllama takes a multiplier of 0 as none.
  const multiplier = (key: string): { f32: number } => {
    if (config.number(key) === 0) throw config.fault(key, "other than 0");
    return { f32: config.number(key) ?? 1 };
  };
  return describeDecoder(config, {
    metadata: {
      embedding_scale: multiplier("embedding_multiplier"),
      residual_scale: multiplier("residual_multiplier"),
      "attention.scale": multiplier("attention_multiplier"),
      logit_scale: multiplier("logits_scaling"),
      ...metadata,
    },
    layer,
  });
}

function mambaLayers(config: JsonFields): boolean[] {
  const types = config.list("layer_types");
  return range(config.size("num_hidden_layers")).map((index) => {
    const type = types ? types[index] : "mamba";
    if (type === "mamba" || type === "linear_attention") return true;
    if (type === "attention" || type === "full_attention") return false;
    throw config.fault("layer_types", "mamba or attention for each layer");
  });
}

function graniteMamba(config: JsonFields): Mlp {
  // With more groups, Transformers would norm them together, and the graph each by itself.
  const fixed = { mamba_expand: 2, mamba_n_groups: 1, mamba_conv_bias: true, mamba_proj_bias: false };
  for (const [key, only] of Object.entries(fixed)) requireSetting(config, key, only);
  return describeMamba(config, {
    heads: config.size("mamba_n_heads", 128),
    groups: fixed.mamba_n_groups,
    inner: fixed.mamba_expand * config.size("hidden_size"),
    kernel: config.size("mamba_d_conv", 4),
    state: config.size("mamba_d_state", 256),
  });
}

/** Experts, a block that sees every token, or both. Each has its gate's rows above its up rows. */
function describeMlp(config: JsonFields): Mlp {
  const sharedSize = config.number("shared_intermediate_size") ?? 0;
  const shared = (layer: Weights, suffix: string): Tensors => ({
    ...splitRows(layer.get("shared_mlp.input_linear.weight"), {
      [`ffn_gate${suffix}`]: sharedSize,
      [`ffn_up${suffix}`]: sharedSize,
    }),
    [`ffn_down${suffix}.weight`]: layer.get("shared_mlp.output_linear.weight"),
  });
  if (!config.number("num_local_experts")) {
    const metadata = { feed_forward_length: { u32: config.size("shared_intermediate_size") } };
    return { metadata, tensors: (layer) => shared(layer, "") };
  }
  const size = config.size("intermediate_size");
  return {
    metadata: { ...expertCounts(config), expert_shared_feed_forward_length: { u32: sharedSize } },
    tensors(layer) {
      // IBM's names, and then those of Transformers 5.
      const block = layer.under("block_sparse_moe");
      const gateUp = block.find("input_linear.weight") ?? block.get("experts.gate_up_proj");
      return {
        "ffn_gate_inp.weight": asF32(block.find("router.layer.weight") ?? block.get("router.weight")),
        ...splitRows(gateUp, { ffn_gate_exps: size, ffn_up_exps: size }),
        "ffn_down_exps.weight": block.find("output_linear.weight") ?? block.get("experts.down_proj"),
        ...(sharedSize > 0 && shared(layer, "_shexp")),
      };
    },
  };
}
