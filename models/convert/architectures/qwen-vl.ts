// Converts the text models of Qwen2.5-VL and Qwen3-VL, which are Qwen2 and Qwen3 with positions in three dimensions.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import type { Architecture, ModelMapping } from "./architecture.ts";
import { headSize, requireSetting } from "./parts/decoder.ts";
import { denseMlp, type Mlp, routedExperts } from "./parts/experts.ts";
import { qwen2 } from "./qwen2.ts";
import { describeQwen3 } from "./qwen3.ts";

export const qwen25Vl: Architecture = {
  title: "Qwen2.5-VL",
  classes: ["Qwen2_5_VLForConditionalGeneration"],
  ggufName: "qwen2vl",
  defaults: { max_position_embeddings: 32_768, rms_norm_eps: 1e-5, rope_parameters: { rope_theta: 1_000_000 } },
  dropsScale: /\.ffn_/,
  describe: (config, role) =>
    withKeys(qwen2.describe(config, role), {
      "rope.dimension_sections": Int32Array.of(...ropeSections(config, [16, 24, 24]), 0),
    }),
};

const QWEN3_DEFAULTS = { max_position_embeddings: 128_000, rope_parameters: { rope_theta: 500_000 } } as const;

export const qwen3Vl: Architecture = {
  title: "Qwen3-VL",
  classes: ["Qwen3VLForConditionalGeneration"],
  ggufName: "qwen3vl",
  defaults: { ...QWEN3_DEFAULTS, head_dim: 128 },
  dropsScale: /\.ffn_/,
  describe: (config) => describeQwen3Vl(config, denseMlp),
};

export const qwen3VlMoe: Architecture = {
  title: "Qwen3-VL-MoE",
  classes: ["Qwen3VLMoeForConditionalGeneration"],
  ggufName: "qwen3vlmoe",
  defaults: QWEN3_DEFAULTS,
  dropsScale: /\.ffn_/,
  describe: (config) => describeQwen3Vl(config, routedExperts(config)),
};

/** The layers of Qwen3-VL's tower whose outputs are added to those of the text model's first layers. */
export function deepstackLayers(config: JsonFields): number[] {
  return (config.section("vision_config").list("deepstack_visual_indexes") ?? [8, 16, 24]).map(Number);
}

function describeQwen3Vl(config: JsonFields, mlp: Mlp): ModelMapping {
  const [time, height, width] = ropeSections(config, [24, 20, 20]);
  if (time < height || height < width || (time > width + 1 && height !== width)) {
    throw new Unsupported(`its mrope_section is [${[time, height, width]}], which the engine cannot interleave`);
  }
  // The three take turns, and time gets the slowest frequencies, which are left over. ggml would leave some of those
  // still. With equal sections it goes on taking turns: exact for text, and within an image they hardly turn at all.
  const sections = Int32Array.of(time > width + 1 ? width : time, height, width, 0);
  return withKeys(describeQwen3(config, mlp), {
    "rope.dimension_sections": sections,
    n_deepstack_layers: { u32: deepstackLayers(config).length },
  });
}

/** How many of the rope's frequencies go to time, to height and to width. */
function ropeSections(config: JsonFields, usual: readonly number[]): [number, number, number] {
  const rope = config.section("rope_parameters");
  requireSetting(rope, "partial_rotary_factor", 1);
  const [time = 0, height = 0, width = 0] = (rope.list("mrope_section") ?? usual).map(Number);
  if (2 * (time + height + width) === headSize(config)) return [time, height, width];
  throw rope.fault("mrope_section", `three numbers that add up to ${headSize(config) / 2}`);
}

function withKeys(model: ModelMapping, metadata: Metadata): ModelMapping {
  return { ...model, metadata: { ...model.metadata, ...metadata } };
}
