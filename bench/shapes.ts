// The sizes of published models, and the type that each precision stores each of their matrices in.
import type { RandomType } from "./random-blocks.ts";

export interface Shape {
  readonly name: string;
  readonly architecture: "qwen3" | "gpt-oss" | "qwen35moe";
  readonly vocabulary: number;
  readonly layers: number;
  readonly width: number;
  readonly feedForward: number;
  readonly heads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  readonly experts?: { readonly count: number; readonly used: number };
  /** The heads of a hybrid's layers of linear attention, which are all but every fourth. */
  readonly linear?: { readonly keys: number; readonly values: number; readonly size: number };
}

const qwen3 = { architecture: "qwen3", vocabulary: 151_936, keyHeads: 8, headSize: 128 } as const;

/** `tiny` is for rehearsing the GPU check on a CPU. */
export const shapes = {
  "0.6B": { ...qwen3, name: "Qwen3-0.6B", layers: 28, width: 1024, feedForward: 3072, heads: 16 },
  "4B": { ...qwen3, name: "Qwen3-4B", layers: 36, width: 2560, feedForward: 9728, heads: 32 },
  "8B": { ...qwen3, name: "Qwen3-8B", layers: 36, width: 4096, feedForward: 12_288, heads: 32 },
  tiny: { ...qwen3, name: "Qwen3-tiny", layers: 2, width: 64, feedForward: 128, heads: 2, keyHeads: 1 },
} as const satisfies Record<string, Shape>;

export const gptOss20b: Shape = {
  ...{ name: "gpt-oss-20b", architecture: "gpt-oss", vocabulary: 201_088, layers: 24, width: 2880, feedForward: 2880 },
  ...{ heads: 64, keyHeads: 8, headSize: 64, experts: { count: 32, used: 4 } },
};

export const qwen36: Shape = {
  ...{ name: "Qwen3.6-35B-A3B", architecture: "qwen35moe", vocabulary: 248_320, layers: 40, width: 2048 },
  ...{ feedForward: 512, heads: 16, keyHeads: 2, headSize: 256, experts: { count: 256, used: 8 } },
  linear: { keys: 16, values: 32, size: 128 },
};

/** The same kinds of layer and width of head, with next to no weights. */
export function miniature(shape: Shape): Shape {
  return {
    ...{ ...shape, name: `${shape.name}-miniature`, vocabulary: 2048, layers: 4, width: 64, feedForward: 64 },
    ...{ heads: 4, keyHeads: 1, experts: shape.experts && { count: 4, used: 2 } },
    linear: shape.linear && { keys: 2, values: 4, size: 32 },
  };
}

/** Fewer layers, and a vocabulary cut in proportion, so that the output matrix keeps its share of a token's work. */
export function shortened(shape: Shape, layers: number): Shape {
  if (layers >= shape.layers) return shape;
  const vocabulary = 64 * Math.round((shape.vocabulary * layers) / shape.layers / 64);
  return { ...shape, name: `${shape.name}-${layers}-layers`, layers, vocabulary };
}

/** `depth` is the layer's index and the number of layers. */
type Storage = (matrix: string, depth: readonly [layer: number, layers: number]) => RandomType;

/** llama-quant.cpp's `use_more_bits`. */
function hasMoreBits(layer: number, layers: number): boolean {
  const eighth = Math.floor(layers / 8);
  return layer < eighth || layer >= Math.floor((7 * layers) / 8) || (layer - eighth) % 3 === 2;
}

/** The Q types follow llama.cpp's quantiser. The FP4 types follow the published checkpoints, which we keep as they are. */
export const precisions = {
  BF16: () => "BF16",
  Q8_0: () => "Q8_0",
  Q4_0: (matrix) => (matrix === "output" ? "Q6_K" : "Q4_0"),
  Q4_K_M: (matrix, depth) =>
    matrix === "output" || (["attn_v", "ffn_down"].includes(matrix) && hasMoreBits(...depth)) ? "Q6_K" : "Q4_K",
  NVFP4: (matrix) => (["token_embd", "output"].includes(matrix) ? "BF16" : "NVFP4"),
  MXFP4: (matrix) => (matrix.endsWith("_exps") ? "MXFP4" : "BF16"),
} satisfies Record<string, Storage>;

export type Precision = keyof typeof precisions;
