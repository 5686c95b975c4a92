// Makes the command that has vLLM serve a shape, with its own random weights.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildFolder } from "../../ffi/build/steps.ts";
import { vocabulary } from "../random-model.ts";
import type { Precision, Shape } from "../shapes.ts";

/** What a shape does not say is the default of its class in Transformers. */
function configOf({ architecture, experts, linear, ...shape }: Shape): object {
  const own = {
    qwen3: { architectures: ["Qwen3ForCausalLM"], model_type: "qwen3" },
    "gpt-oss": {
      ...{ architectures: ["GptOssForCausalLM"], model_type: "gpt_oss", num_local_experts: experts?.count },
      ...{ swiglu_limit: 7, quantization_config: { quant_method: "mxfp4" } },
    },
    qwen35moe: {
      ...{ architectures: ["Qwen3_5MoeForCausalLM"], model_type: "qwen3_5_moe_text", num_experts: experts?.count },
      ...{ moe_intermediate_size: shape.feedForward, shared_expert_intermediate_size: shape.feedForward },
      ...{ linear_num_key_heads: linear?.keys, linear_num_value_heads: linear?.values },
      ...{ linear_key_head_dim: linear?.size, linear_value_head_dim: linear?.size },
    },
  }[architecture];
  return {
    ...{ vocab_size: shape.vocabulary, num_hidden_layers: shape.layers, hidden_size: shape.width },
    ...{ num_attention_heads: shape.heads, num_key_value_heads: shape.keyHeads, head_dim: shape.headSize },
    ...{ intermediate_size: shape.feedForward, num_experts_per_tok: experts?.used, max_position_embeddings: 40_960 },
    ...{ eos_token_id: shape.vocabulary - 1, tie_word_embeddings: false, dtype: "bfloat16", ...own },
  };
}

/** A folder with a config and a tokenizer, and no weights. */
export function writeConfig(shape: Shape): string {
  const folder = join(buildFolder, "random-models", shape.name);
  const bytes = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: true };
  const vocab = Object.fromEntries(vocabulary(shape.vocabulary).map((text, id) => [text, id]));
  const files = {
    "config.json": configOf(shape),
    "tokenizer.json": {
      added_tokens: [],
      pre_tokenizer: bytes,
      decoder: bytes,
      model: { type: "BPE", vocab, merges: [] },
    },
    "tokenizer_config.json": { tokenizer_class: "PreTrainedTokenizerFast", eos_token: "<|endoftext|>" },
  };
  mkdirSync(folder, { recursive: true });
  for (const [name, json] of Object.entries(files)) writeFileSync(join(folder, name), JSON.stringify(json));
  return folder;
}

/** It has no Q8_0, so FP8 stands for that. All else is its defaults. */
export function vllmCommand(program: string, shape: Shape, precision: Precision): string[] {
  const quiet = ["env", "HF_HUB_OFFLINE=1", "VLLM_NO_USAGE_STATS=1", "DO_NOT_TRACK=1"];
  const flags = ["--load-format", "dummy", "--host", "127.0.0.1", "--served-model-name", "bench"];
  return [
    ...quiet,
    program,
    "serve",
    writeConfig(shape),
    ...flags,
    ...(precision === "Q8_0" ? ["--quantization", "fp8"] : []),
  ];
}
