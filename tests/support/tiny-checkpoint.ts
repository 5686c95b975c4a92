// Small random-weight checkpoints, in the layouts that Transformers saves. They need no Python.
// Greedy output is lower-case letters, never ends by itself, and depends on the whole context.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { convert, planConversion } from "../../models/convert/convert.ts";
import { writeSafetensors } from "./write-safetensors.ts";

const [HIDDEN, HEADS, KEY_HEADS, HEAD, INNER, EXPERTS, VOCABULARY] = [64, 4, 2, 64, 128, 4, 288];
const [LINEAR_KEYS, LINEAR_VALUES, LINEAR_HEAD] = [2, 4, 32];
export const SLIDING_WINDOW = 32;

const CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];
const TAGS = ["<think>", "</think>", "<tool_call>", "</tool_call>"];

export const CHAT_TEMPLATE =
  "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}" +
  "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

/** A byte-level tokenizer in which token N is byte N. Its one merge is of two bytes that UTF-8 never has. */
export function tinyTokenizer() {
  let spare = 256;
  const isShown = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  const bytes = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(isShown(byte) ? byte : spare++));
  return {
    added_tokens: [...CONTROLS, ...TAGS].map((content, at) => ({
      id: 257 + at,
      content,
      special: CONTROLS.includes(content),
      ...{ single_word: false, lstrip: false, rstrip: false, normalized: false },
    })),
    pre_tokenizer: { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: true },
    model: { type: "BPE", vocab: Object.fromEntries([...bytes, "þÿ"].map((text, id) => [text, id])), merges: ["þ ÿ"] },
  };
}

/** Makes F32 tensors from a seeded generator. */
export function tensorMaker(seed) {
  let state = seed;
  const uniform = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 31 - 1;
  };
  const tensor = (shape, valueAt) => {
    const values = Float32Array.from({ length: shape.reduce((count, extent) => count * extent) }, (_, at) =>
      valueAt(at),
    );
    return { dtype: "F32", shape, data: [new Uint8Array(values.buffer)] };
  };
  return {
    around: (centre, ...shape) => tensor(shape, () => centre + 0.2 * uniform()),
    /** Scales its input's size by about `gain`. */
    matrix: (shape, gain = 1, isLive = (_row) => true) =>
      tensor(shape, (at) =>
        isLive(Math.floor(at / shape.at(-1))) ? gain * uniform() * Math.sqrt(3 / shape.at(-1)) : 0,
      ),
  };
}

const under = (prefix, tensors) =>
  Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [`${prefix}.${name}`, tensor]));

const norms = ({ around }, centre, ...more) =>
  Object.fromEntries(
    ["input", "post_attention", ...more].map((name) => [`${name}_layernorm.weight`, around(centre, HIDDEN)]),
  );

const attention = ({ matrix }, queries = HEADS * HEAD) => ({
  "self_attn.q_proj.weight": matrix([queries, HIDDEN], 4),
  "self_attn.k_proj.weight": matrix([KEY_HEADS * HEAD, HIDDEN]),
  "self_attn.v_proj.weight": matrix([KEY_HEADS * HEAD, HIDDEN]),
  "self_attn.o_proj.weight": matrix([HIDDEN, HEADS * HEAD], 1.5),
});

const headNorms = ({ around }, centre) => ({
  "self_attn.q_norm.weight": around(centre + 3, HEAD),
  "self_attn.k_norm.weight": around(centre, HEAD),
});

const feedForward = ({ matrix }) => ({
  "gate_proj.weight": matrix([INNER, HIDDEN]),
  "up_proj.weight": matrix([INNER, HIDDEN]),
  "down_proj.weight": matrix([HIDDEN, INNER]),
});

function hybridMixer(make, index) {
  if (index % 2 === 1) return { ...attention(make, 2 * HEADS * HEAD), ...headNorms(make, 0) };
  const values = LINEAR_VALUES * LINEAR_HEAD;
  const channels = 2 * LINEAR_KEYS * LINEAR_HEAD + values;
  return under("linear_attn", {
    "in_proj_qkv.weight": make.matrix([channels, HIDDEN]),
    "in_proj_z.weight": make.matrix([values, HIDDEN]),
    "in_proj_a.weight": make.matrix([LINEAR_VALUES, HIDDEN]),
    "in_proj_b.weight": make.matrix([LINEAR_VALUES, HIDDEN]),
    "conv1d.weight": make.matrix([channels, 1, 4]),
    A_log: make.around(-5, LINEAR_VALUES), // A slow decay, so that the state remembers.
    dt_bias: make.around(0, LINEAR_VALUES),
    "norm.weight": make.around(1, LINEAR_HEAD),
    "out_proj.weight": make.matrix([HIDDEN, values], 0.7),
  });
}

const HYBRID = {
  full_attention_interval: 2,
  linear_conv_kernel_dim: 4,
  linear_key_head_dim: LINEAR_HEAD,
  linear_value_head_dim: LINEAR_HEAD,
  linear_num_key_heads: LINEAR_KEYS,
  linear_num_value_heads: LINEAR_VALUES,
  rope_parameters: { rope_theta: 10_000, partial_rotary_factor: 0.25, mrope_section: [3, 3, 2] },
};

const ARCHITECTURES = {
  qwen3: {
    config: { architectures: ["Qwen3ForCausalLM"], model_type: "qwen3" },
    centre: 1,
    layer: (make) => ({
      ...norms(make, 1),
      ...attention(make),
      ...headNorms(make, 1),
      ...under("mlp", feedForward(make)),
    }),
  },
  "qwen3.6": {
    config: { architectures: ["Qwen3_5ForCausalLM"], model_type: "qwen3_5_text", ...HYBRID },
    centre: 0,
    layer: (make, index) => ({ ...norms(make, 0), ...hybridMixer(make, index), ...under("mlp", feedForward(make)) }),
  },
  "qwen3.6-moe": {
    config: {
      architectures: ["Qwen3_5MoeForCausalLM"],
      model_type: "qwen3_5_moe_text",
      ...HYBRID,
      ...{ num_experts: EXPERTS, moe_intermediate_size: INNER, shared_expert_intermediate_size: INNER },
    },
    centre: 0,
    layer: (make, index) => ({
      ...norms(make, 0),
      ...hybridMixer(make, index),
      ...under("mlp.shared_expert", feedForward(make)),
      "mlp.shared_expert_gate.weight": make.matrix([1, HIDDEN]),
      "mlp.gate.weight": make.matrix([EXPERTS, HIDDEN], 2),
      "mlp.experts.gate_up_proj": make.matrix([EXPERTS, 2 * INNER, HIDDEN]),
      "mlp.experts.down_proj": make.matrix([EXPERTS, HIDDEN, INNER]),
    }),
  },
  "gpt-oss": {
    config: { architectures: ["GptOssForCausalLM"], model_type: "gpt_oss", num_local_experts: EXPERTS },
    centre: 1,
    layer: (make) => ({
      ...norms(make, 1),
      ...attention(make),
      "self_attn.q_proj.bias": make.around(0, HEADS * HEAD),
      "self_attn.k_proj.bias": make.around(0, KEY_HEADS * HEAD),
      "self_attn.v_proj.bias": make.around(0, KEY_HEADS * HEAD),
      "self_attn.o_proj.bias": make.around(0, HIDDEN),
      "self_attn.sinks": make.around(0, HEADS),
      "mlp.router.weight": make.matrix([EXPERTS, HIDDEN], 2),
      "mlp.router.bias": make.around(0, EXPERTS),
      "mlp.experts.gate_up_proj": make.matrix([EXPERTS, HIDDEN, 2 * INNER], 2),
      "mlp.experts.gate_up_proj_bias": make.around(0, EXPERTS, 2 * INNER),
      "mlp.experts.down_proj": make.matrix([EXPERTS, INNER, HIDDEN], 0.5),
      "mlp.experts.down_proj_bias": make.around(0, EXPERTS, HIDDEN),
    }),
  },
  gemma3: {
    config: { architectures: ["Gemma3ForCausalLM"], model_type: "gemma3_text", sliding_window_pattern: 2 },
    centre: 0,
    layer: (make) => ({
      ...norms(make, 0, "pre_feedforward", "post_feedforward"),
      ...attention(make),
      ...headNorms(make, 0),
      ...under("mlp", feedForward(make)),
    }),
  },
};

export const TINY_ARCHITECTURES = Object.keys(ARCHITECTURES);

/** Its checkpoints differ in form from these, so it serves only to test the engine. */
ARCHITECTURES["qwen3-vl"] = {
  ...ARCHITECTURES.qwen3,
  config: {
    architectures: ["Qwen3VLForConditionalGeneration"],
    rope_parameters: { rope_theta: 10_000, mrope_section: [12, 10, 10] },
    vision_config: { deepstack_visual_indexes: [0] },
  },
};

/** Writes one of TINY_ARCHITECTURES into `folder`. `config` is laid over its config.json. */
export function writeTinyCheckpoint(folder, architecture, { seed = 1, config = {} } = {}) {
  const { config: own, centre, layer } = ARCHITECTURES[architecture];
  const settings = {
    ...{ vocab_size: VOCABULARY, hidden_size: HIDDEN, intermediate_size: INNER, num_hidden_layers: 4 },
    ...{ num_attention_heads: HEADS, num_key_value_heads: KEY_HEADS, head_dim: HEAD, query_pre_attn_scalar: HEAD },
    num_experts_per_tok: EXPERTS, // With fewer, rounding could flip a close choice of expert.
    ...{ sliding_window: SLIDING_WINDOW, max_position_embeddings: 8192 },
    tie_word_embeddings: false,
    ...own,
    ...config,
  };
  const make = tensorMaker(seed);
  const layers = Array.from({ length: settings.num_hidden_layers }, (_, at) =>
    under(`model.layers.${at}`, layer(make, at)),
  );
  const tensors = Object.assign({}, ...layers, {
    "model.embed_tokens.weight": make.matrix([VOCABULARY, HIDDEN], architecture === "gemma3" ? 1 : 8),
    "model.norm.weight": make.around(centre, HIDDEN),
    "lm_head.weight": make.matrix([VOCABULARY, HIDDEN], 8, (token) => token >= 97 && token <= 122),
  });
  mkdirSync(folder, { recursive: true });
  writeSafetensors(join(folder, "model.safetensors"), tensors);
  const write = (file, json) => writeFileSync(join(folder, file), JSON.stringify(json));
  write("config.json", settings);
  write("tokenizer.json", tinyTokenizer());
  write("tokenizer_config.json", { eos_token: "<|im_end|>", chat_template: CHAT_TEMPLATE });
  return tensors;
}

/** Writes the checkpoint into `folder`, converts it there, and returns the GGUF's path. */
export async function writeTinyGguf(folder, architecture, options = {}) {
  writeTinyCheckpoint(folder, architecture, options);
  const path = join(folder, `${architecture}.gguf`);
  await convert(planConversion(folder, {}), ["model.safetensors"], path, () => {});
  return path;
}
