// Converts Nemotron-H, Nemotron Nano 2 and Nemotron 3, in which a layer is only Mamba-2, attention or feed-forward.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import { stack } from "../tensors/rearrange.ts";
import type { Tensor } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, ModelMapping, Tensors } from "./architecture.ts";
import { amended } from "./parts/amended.ts";
import { linear, norms } from "./parts/blocks.ts";
import { describeDecoder, keyHeadCount, requireSetting } from "./parts/decoder.ts";
import type { Mlp } from "./parts/experts.ts";
import { describeMamba } from "./parts/mamba.ts";
import { describeRouter } from "./parts/routing.ts";

export const nemotronH: Architecture = {
  title: "Nemotron-H",
  classes: ["NemotronHForCausalLM"],
  // It runs experts too. libllama's other name for this graph adds only an MTP head.
  ggufName: "nemotron_h",
  defaults: { n_groups: 8, conv_kernel: 4, layer_norm_epsilon: 1e-5, norm_topk_prob: true },
  dropsScale: /\.ffn_latent_/,
  describe,
};

/** What libllama's graph has built in. */
const FIXED = {
  ...{ mlp_hidden_act: "relu2", mamba_hidden_act: "silu" },
  ...{ use_conv_bias: true, use_bias: false, mamba_proj_bias: false },
};

/** Each kind of layer, by its letter in `hybrid_override_pattern` and its names in `layers_block_type`. */
const KINDS = {
  mamba: ["M", "mamba", "linear_attention"],
  attention: ["*", "attention", "full_attention"],
  mlp: ["-", "mlp"],
  moe: ["E", "moe"],
};
type Kind = keyof typeof KINDS;

const OWN_NAMES: Readonly<Record<string, string>> = {
  "embed_tokens.weight": "embeddings.weight",
  "norm.weight": "norm_f.weight",
};

function describe(config: JsonFields): ModelMapping {
  for (const [key, only] of Object.entries(FIXED)) requireSetting(config, key, only);
  const kinds = layerKinds(config);
  const hasExperts = kinds.includes("moe");
  if (hasExperts && kinds.includes("mlp")) {
    throw new Unsupported("it has both dense layers and layers of experts, and the engine has one or the other");
  }
  const mamba = describeMamba(config, {
    heads: config.size("mamba_num_heads"),
    groups: config.size("mamba_n_groups", config.number("n_groups")),
    inner: config.size("mamba_num_heads") * config.size("mamba_head_dim"),
    kernel: config.size("mamba_d_conv", config.number("conv_kernel")),
    state: config.size("ssm_state_size"),
  });
  const mlp = hasExperts ? describeExperts(config) : { metadata: {}, tensors: ungated };
  const mixers = { mamba: mamba.tensors, attention, mlp: mlp.tensors, moe: mlp.tensors };
  const width = config.size(hasExperts ? "moe_intermediate_size" : "intermediate_size");
  const epsilon = config.number("layer_norm_epsilon") ?? 1e-5;
  const usual = amended(config, {
    num_hidden_layers: kinds.length,
    rms_norm_eps: epsilon,
    head_dim: config.get("head_dim") ?? config.get("attention_head_dim") ?? null,
  });
  const model = describeDecoder(usual, {
    metadata: {
      // libllama tells a layer's kind by which of these two is 0.
      "attention.head_count_kv": Int32Array.from(kinds, (kind) => (kind === "attention" ? keyHeadCount(config) : 0)),
      feed_forward_length: Int32Array.from(kinds, (kind) => (kind === "mlp" || kind === "moe" ? width : 0)),
      "attention.layer_norm_epsilon": { f32: epsilon },
      ...mamba.metadata,
      ...mlp.metadata,
    },
    layer: (layer, index) => ({
      ...norms(layer, { attn_norm: "norm" }),
      ...mixers[kinds[index] as Kind](layer.under("mixer")),
    }),
  });
  const renamed = (weights: Weights): Weights => ({ ...weights, get: (name) => weights.get(OWN_NAMES[name] ?? name) });
  return { ...model, tensors: (weights) => model.tensors(renamed(weights)) };
}

function layerKinds(config: JsonFields): Kind[] {
  const key = config.get("layers_block_type") ? "layers_block_type" : "hybrid_override_pattern";
  const names = key === "layers_block_type" ? config.list(key) : config.string(key)?.split("");
  if (!names?.length) throw config.fault(key, "the kind of each layer");
  return names.map((name) => {
    const kind = (Object.keys(KINDS) as Kind[]).find((each) => KINDS[each].includes(String(name)));
    if (!kind) throw new Unsupported(`its ${key} has a layer of kind ${JSON.stringify(name)}, which the engine lacks`);
    return kind;
  });
}

function attention(mixer: Weights): Tensors {
  return {
    ...linear("attn_q", mixer.under("q_proj")),
    ...linear("attn_k", mixer.under("k_proj")),
    ...linear("attn_v", mixer.under("v_proj")),
    ...linear("attn_output", mixer.under("o_proj")),
  };
}

function ungated(mlp: Weights, suffix: string = ""): Tensors {
  return { ...linear(`ffn_up${suffix}`, mlp.under("up_proj")), ...linear(`ffn_down${suffix}`, mlp.under("down_proj")) };
}

/** With a `moe_latent_size`, the routed experts work in a narrower space than the model's. */
function describeExperts(config: JsonFields): Mlp {
  requireSetting(config, "mlp_bias", false);
  requireSetting(config, "n_shared_experts", 1);
  const router = describeRouter(config, "sigmoid");
  const count = config.size("n_routed_experts");
  const latent = config.number("moe_latent_size");
  const stacked = (experts: Weights, name: string): Tensor =>
    experts.find(name) ?? stack(count, (at) => experts.get(`${at}.${name}.weight`));
  return {
    metadata: {
      ...router.metadata,
      expert_shared_feed_forward_length: { u32: config.size("moe_shared_expert_intermediate_size") },
      moe_latent_size: latent ? { u32: latent } : undefined,
    },
    tensors: (mixer) => ({
      ...router.tensors(mixer),
      "ffn_up_exps.weight": stacked(mixer.under("experts"), "up_proj"),
      "ffn_down_exps.weight": stacked(mixer.under("experts"), "down_proj"),
      ...ungated(mixer.under("shared_experts"), "_shexp"),
      ...(latent && {
        ...linear("ffn_latent_down", mixer.under("fc1_latent_proj")),
        ...linear("ffn_latent_up", mixer.under("fc2_latent_proj")),
      }),
    }),
  };
}
