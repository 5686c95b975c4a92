// Vision towers with random weights, in llama.cpp's form, and pictures for them. They need no Python.

import { createHash } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";
import { writeGguf } from "../../models/gguf/write.ts";
import { tensorMaker } from "./tiny-checkpoint.ts";

export const [PATCH, MERGE] = [4, 2];
/** The side of a tile in tokens, for the projectors that take only one size. */
export const FIXED_SIDE = 4;

/** `outputWidth` is the language model's. The heads are 24 wide, and the blocks 72, so that both are padded. */
export async function writeTinyTower(path, projector, { outputWidth = 64, innerOutputs = [], without } = {}) {
  const [width, inner, layers, joined] = [48, 72, 2, 48 * MERGE ** 2];
  const make = tensorMaker(5);
  const linear = (name, rows, columns, gain) => ({
    [`${name}.weight`]: make.matrix([rows, columns], gain),
    [`${name}.bias`]: make.around(0, rows),
  });
  const norm = (name, size = width) => ({ [`${name}.weight`]: make.around(1, size) });
  const block = (at) => ({
    ...{ ...norm(`${at}.ln1`), ...norm(`${at}.ln2`), ...linear(`${at}.attn_qkv`, 3 * width, width, 2) },
    ...linear(`${at}.attn_out`, width, width),
    ...{ ...linear(`${at}.ffn_up`, inner, width), ...linear(`${at}.ffn_down`, width, inner) },
  });
  const merger = (first, second) => ({ ...linear(first, joined, joined), ...linear(second, outputWidth, joined, 2) });
  const heads = {
    idefics3: () => linear("mm.model.fc", outputWidth, joined),
    gemma3: () => ({ "mm.input_projection.weight": make.matrix([width, outputWidth]) }),
    qwen3vl_merger: () => merger("mm.0", "mm.2"),
    "qwen2.5vl_merger": () => merger("mm.0", "mm.2"),
  };
  const tensors = Object.assign(
    {
      "v.patch_embd.weight": { ...make.matrix([width, 3 * PATCH ** 2], 2), shape: [width, 3, PATCH, PATCH] },
      "v.position_embd.weight": make.matrix([(FIXED_SIDE * MERGE) ** 2, width], 4),
    },
    ...Array.from({ length: layers }, (_, layer) => block(`v.blk.${layer}`)),
    ...innerOutputs.map((layer) => merger(`v.deepstack.${layer}.fc1`, `v.deepstack.${layer}.fc2`)),
    norm("v.post_ln"),
    heads[projector](),
  );
  const sizes = { embedding_length: width, block_count: layers, "attention.head_count": 2, patch_size: PATCH };
  const more = {
    image_size: FIXED_SIDE * MERGE * PATCH,
    "projector.scale_factor": MERGE,
    projection_dim: outputWidth,
    n_wa_pattern: 2,
    window_size: 24,
  };
  const metadata = {
    "general.architecture": "clip",
    "clip.has_vision_encoder": true,
    "clip.projector_type": projector,
    "clip.use_gelu": true,
    "clip.vision.attention.layer_norm_epsilon": { f32: 1e-6 },
    "clip.vision.image_mean": Float32Array.of(0.5, 0.5, 0.5),
    "clip.vision.image_std": Float32Array.of(0.5, 0.5, 0.5),
    ...Object.fromEntries(Object.entries({ ...sizes, ...more }).map(([key, u32]) => [`clip.vision.${key}`, { u32 }])),
  };
  const kept = Object.entries(tensors).filter(([name]) => name !== without);
  await writeGguf(
    path,
    metadata,
    kept.map(([name, { shape, data }]) => ({ name, type: "F32", shape, chunks: () => data })),
  );
  return path;
}

/** A PNG of noise. */
export function noisePng(seed, width, height) {
  const line = 1 + 3 * width;
  const lines = createHash("shake128", { outputLength: line * height })
    .update(`${seed}`)
    .digest();
  for (let row = 0; row < height; row++) lines[row * line] = 0;
  const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse();
  const chunk = (type, ...data) => {
    const body = Buffer.concat([Buffer.from(type), ...data]);
    return [u32(body.length - 4), body, u32(crc32(body))];
  };
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    ...chunk("IHDR", u32(width), u32(height), Buffer.of(8, 2, 0, 0, 0)),
    ...chunk("IDAT", deflateSync(lines)),
    ...chunk("IEND"),
  ]);
}

/** A job's prompt and images, from lists of tokens and `{ seed, columns, rows, tiles }` for each image. */
export function promptOf(...parts) {
  const [prompt, images] = [[], []];
  for (const part of parts) {
    if (Array.isArray(part)) {
      prompt.push(...part);
      continue;
    }
    const { seed, columns = FIXED_SIDE, rows = FIXED_SIDE, tiles: count = 1 } = part;
    const size = [columns * PATCH * MERGE, rows * PATCH * MERGE];
    const file = noisePng(seed, count * size[0], size[1]);
    const tiles = Array.from({ length: count }, (_, index) => {
      const start = prompt.push(260);
      prompt.push(...Array(rows * columns).fill(260));
      return {
        cuts: [{ box: [index * size[0], 0, ...size], size, filter: 3 }],
        start,
        length: rows * columns,
        columns,
      };
    });
    images.push({ digest: createHash("sha256").update(file).digest("hex"), file, tiles });
  }
  return { prompt, images };
}
