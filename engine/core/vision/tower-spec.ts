// Reads what the engine must know of a vision tower from its file's header.

import { NativeError } from "../../../ffi/native-error.ts";
import type { TowerShape } from "../../../ffi/tower.ts";
import { elementCount } from "../../../models/gguf/format.ts";
import type { GgufHeader } from "../../../models/gguf/read.ts";

export interface TowerSpec extends TowerShape {
  readonly layers: number;
  /** The weights of one layer's matrices. */
  readonly layerWeights: number;
  /** The rows of its table of positions. */
  readonly positions: number;
  /** Qwen2.5-VL attends within windows of this many tokens a side, but in every `period`th layer. */
  readonly window?: { readonly side: number; readonly period: number };
  /** The layers after which Qwen3-VL takes further rows, for the language model's first layers. */
  readonly innerOutputs: readonly number[];
  /** The width of the projector's rows. */
  readonly outputWidth: number;
  /** The tokens in a tile that must fit, however short memory is, and the most that its processor ever gives. */
  readonly usualTokens: number;
  readonly mostTokens: number;
}

/** By llama.cpp's name for the projector. The numbers are for files that do not state them. */
const projectors: Readonly<Record<string, Pick<TowerSpec, "kind" | "merge" | "ropeBase">>> = {
  idefics3: { kind: "idefics3", merge: 1, ropeBase: 0 },
  gemma3: { kind: "gemma3", merge: 4, ropeBase: 0 },
  gemma4v: { kind: "gemma4", merge: 3, ropeBase: 100 },
  gemma4uv: { kind: "gemma4", merge: 3, ropeBase: 0 },
  pixtral: { kind: "pixtral", merge: 1, ropeBase: 10_000 },
  "qwen2.5vl_merger": { kind: "qwen2.5", merge: 2, ropeBase: 10_000 },
  qwen3vl_merger: { kind: "qwen3", merge: 2, ropeBase: 10_000 },
};

/** Qwen's checkpoints allow this many, and Pixtral's fewer. */
const mostOfAny = 16_384;
const mostOfGemma4 = 1120;

export function towerSpec({ metadata, tensors }: GgufHeader): TowerSpec {
  const name = String(metadata.get("clip.vision.projector_type") ?? metadata.get("clip.projector_type"));
  const usual = projectors[name];
  if (usual === undefined) throw new NativeError(`Its projector is ${JSON.stringify(name)}, which we do not run`);
  const number = (key: string, otherwise?: number): number => {
    const value = metadata.get(`clip.vision.${key}`) ?? otherwise;
    if (typeof value !== "number" || !(value > 0)) throw new NativeError(`Its file has no clip.vision.${key}`);
    return value;
  };
  const colours = (key: string): number[] =>
    [0, 1, 2].map((colour) => Number([metadata.get(`clip.vision.${key}`)].flat()[colour]));
  const sizeOf = (pattern: RegExp): number =>
    tensors.filter(({ name }) => pattern.test(name)).reduce((sum, { shape }) => sum + elementCount(shape), 0);

  const { kind } = usual;
  const width = number("embedding_length");
  const side = number("spatial_merge_size", number("projector.scale_factor", usual.merge));
  // Gemma 4's unified models have no layers, and embed all of a token's pixels at once.
  const hasLayers = name !== "gemma4uv";
  const [patch, merge] = hasLayers ? [number("patch_size"), side] : [number("patch_size") * side, 1];
  const [mean, deviation] = [colours("image_mean"), colours("image_std")];
  // Gemma 4's tower takes values from 0 to 1, and moves them to -1 to 1 itself.
  const [stretch, shift] = name === "gemma4v" ? [2, -1] : [1, 0];
  const positions = sizeOf(/^v\.position_embd\.weight$/) / width;
  const fixedTokens = kind === "idefics3" || kind === "gemma3" ? Math.ceil(positions / merge ** 2) : undefined;
  return {
    kind,
    activation: metadata.get("clip.use_gelu") ? "gelu" : metadata.get("clip.use_silu") ? "silu" : "quick_gelu",
    width,
    heads: hasLayers ? number("attention.head_count") : 1,
    patch,
    merge,
    epsilon: number("attention.layer_norm_epsilon"),
    ropeBase: usual.ropeBase && number("rope.freq_base", usual.ropeBase),
    scale: deviation.map((divisor) => stretch / 255 / divisor),
    offset: deviation.map((divisor, colour) => shift - (stretch * (mean[colour] ?? 0)) / divisor),
    layers: hasLayers ? number("block_count") : 0,
    layerWeights: sizeOf(/^v\.blk\.0\./),
    positions,
    window:
      kind === "qwen2.5"
        ? { side: Math.floor(number("window_size", 112) / patch / merge), period: number("n_wa_pattern") }
        : undefined,
    innerOutputs: tensors
      .flatMap(({ name }) => /^v\.deepstack\.(\d+)\.fc1\.weight$/.exec(name)?.[1] ?? [])
      .map(Number)
      .sort((a, b) => a - b),
    outputWidth: number("projection_dim", width),
    usualTokens: fixedTokens ?? mostOfGemma4,
    mostTokens: fixedTokens ?? (kind === "gemma4" ? mostOfGemma4 : mostOfAny),
  };
}
