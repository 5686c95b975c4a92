// Converts the towers of Qwen2.5-VL, of Qwen3-VL, and of Qwen3.5 and Qwen3.6.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import type { Tensors } from "../architectures/architecture.ts";
import { requireSetting } from "../architectures/parts/decoder.ts";
import { deepstackLayers } from "../architectures/qwen-vl.ts";
import { asF32 } from "../tensors/floats.ts";
import { pickColumns, pickRows, reshape } from "../tensors/rearrange.ts";
import { range, type Tensor } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import {
  activation,
  CLIP_NORMALIZATION,
  encoderLayers,
  encoderMetadata,
  ropeMetadata,
  weighted,
} from "./parts/encoder.ts";
import type { Tower, TowerMapping } from "./tower.ts";

const LAYER = { ln1: "norm1", attn_out: "attn.proj", ln2: "norm2" } as const;

export const qwen25Tower: Tower = {
  defaults: {
    vision_config: {
      ...{ depth: 32, hidden_size: 3584, intermediate_size: 3420, num_heads: 16, patch_size: 14 },
      ...{ hidden_act: "silu", fullatt_block_indexes: [7, 15, 23, 31] },
    },
  },
  normalization: CLIP_NORMALIZATION,
  describe(config) {
    const vision = config.section("vision_config");
    const mlp = { ffn_gate: "mlp.gate_proj", ffn_up: "mlp.up_proj", ffn_down: "mlp.down_proj" };
    return describeQwen(vision, {
      projector: "qwen2.5vl_merger",
      metadata: {
        n_wa_pattern: { u32: fullAttentionPeriod(vision) },
        window_size: { u32: vision.size("window_size", 112) },
      },
      layer: (layer) => ({ ...weighted(layer, { ...LAYER, ...mlp }), ...splitQkv(layer, vision.size("hidden_size")) }),
      rest: (tower) => weighted(tower.under("merger"), { "v.post_ln": "ln_q", "mm.0": "mlp.0", "mm.2": "mlp.2" }),
    });
  },
};

const QWEN3_DEFAULTS = {
  ...{ depth: 27, hidden_size: 1152, intermediate_size: 4304, num_heads: 16, patch_size: 16 },
  hidden_act: "gelu_pytorch_tanh",
} as const;

export const qwen3Tower: Tower = {
  defaults: { vision_config: QWEN3_DEFAULTS },
  normalization: CLIP_NORMALIZATION,
  describe: (config) => describeQwen3(config.section("vision_config"), deepstackLayers(config)),
};

export const qwen35Tower: Tower = {
  ...qwen3Tower,
  describe: (config) => describeQwen3(config.section("vision_config"), []),
};

function describeQwen3(vision: JsonFields, deepstack: readonly number[]): TowerMapping {
  if (!Number.isInteger(Math.sqrt(vision.size("num_position_embeddings", 2304)))) {
    throw vision.fault("num_position_embeddings", "a square");
  }
  if (deepstack.some((layer) => !(layer < vision.size("depth")))) {
    throw vision.fault("deepstack_visual_indexes", "layers of the tower");
  }
  const merger = (weights: Weights, norm: string, first: string, second: string): Tensors =>
    weighted(weights, { [norm]: "norm", [first]: "linear_fc1", [second]: "linear_fc2" });
  return describeQwen(vision, {
    projector: "qwen3vl_merger",
    layer: (layer) =>
      weighted(layer, { ...LAYER, attn_qkv: "attn.qkv", ffn_up: "mlp.linear_fc1", ffn_down: "mlp.linear_fc2" }),
    rest: (tower) =>
      Object.assign(
        {
          "v.patch_embd.bias": tower.get("patch_embed.proj.bias"),
          "v.position_embd.weight": asF32(tower.get("pos_embed.weight")),
        },
        merger(tower.under("merger"), "v.post_ln", "mm.0", "mm.2"),
        ...deepstack.map((layer, index) => {
          const name = `v.deepstack.${layer}`;
          return merger(tower.under(`deepstack_merger_list.${index}`), `${name}.norm`, `${name}.fc1`, `${name}.fc2`);
        }),
      ),
  });
}

interface QwenTower {
  readonly projector: string;
  readonly metadata?: Metadata;
  layer(weights: Weights): Tensors;
  rest(tower: Weights): Tensors;
}

function describeQwen(vision: JsonFields, { projector, metadata, layer, rest }: QwenTower): TowerMapping {
  requireSetting(vision, "spatial_merge_size", 2);
  requireSetting(vision, "temporal_patch_size", 2);
  const [layerCount, width, patch] = [vision.size("depth"), vision.size("hidden_size"), vision.size("patch_size")];
  const headCount = vision.size("num_heads");
  return {
    projector,
    activation: activation(vision, "hidden_act"),
    metadata: {
      ...encoderMetadata(vision, { layerCount, headCount, epsilon: 1e-6, imageSize: 16 * patch }),
      spatial_merge_size: { u32: 2 },
      ...ropeMetadata(vision, 10_000),
      ...metadata,
    },
    tensors(weights) {
      const tower = weights.under("tower");
      // The kernel spans two frames of a video, and ggml's convolution only one.
      const kernel = reshape(tower.get("patch_embed.proj.weight"), [width, 3, 2 * patch, patch]);
      const frame = (index: number): Tensor => pickRows(kernel, span(index, patch));
      return {
        "v.patch_embd.weight": frame(0),
        "v.patch_embd.weight.1": frame(1),
        ...encoderLayers(layerCount, tower.under("blocks"), layer),
        ...rest(tower),
      };
    },
  };
}

function span(index: number, length: number): number[] {
  return range(length, (at) => index * length + at);
}

function splitQkv(layer: Weights, width: number): Tensors {
  const [weight, bias] = [layer.get("attn.qkv.weight"), layer.get("attn.qkv.bias")];
  const parts = ["q", "k", "v"].flatMap((name, index) => [
    [`attn_${name}.weight`, pickRows(weight, span(index, width))],
    [`attn_${name}.bias`, pickColumns(bias, span(index, width))],
  ]);
  return Object.fromEntries(parts);
}

/** Every so many layers attend to the whole image, and the rest within windows. */
function fullAttentionPeriod(vision: JsonFields): number {
  const depth = vision.size("depth");
  const full = (vision.list("fullatt_block_indexes") ?? []).map(Number).filter((layer) => layer < depth);
  const period = (full[0] ?? depth) + 1;
  if (`${full}` === `${range(Math.floor(depth / period), (at) => (at + 1) * period - 1)}`) return period;
  throw new Unsupported(`its fullatt_block_indexes are [${full}], and the engine needs them evenly spaced`);
}
