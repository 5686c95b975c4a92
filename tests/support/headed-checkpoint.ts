// Small checkpoints with an MTP head.

import { join } from "node:path";
import { convert, planConversion } from "../../models/convert/convert.ts";
import { planWithHead } from "../../models/convert/head.ts";
import { writeTinyCheckpoint } from "./tiny-checkpoint.ts";
import { writeSafetensors } from "./write-safetensors.ts";

const floats = ({ data }) => new Float32Array(data[0].buffer);
const filled = (shape, valueAt) => {
  const width = shape.at(-1);
  const length = shape.reduce((count, extent) => count * extent);
  const values = Float32Array.from({ length }, (_, at) => valueAt(Math.floor(at / width), at % width));
  return { dtype: "F32", shape, data: [new Uint8Array(values.buffer)] };
};

/** The letter that the chained checkpoint puts after another. It goes through all 26 before it repeats. */
export const letterAfter = (token) => 97 + ((token - 97 + 7) % 26);

/**
 * A letter's hidden row is its one-hot embedding, and the output maps that to the next letter. The head ignores its
 * token, and moves the hidden row on by one letter. So it guesses right if and only if it is given the right row.
 */
function chain(tensors) {
  for (const [name, tensor] of Object.entries(tensors)) {
    if (/(o_proj|out_proj|down_proj)|^(model|mtp)\.(norm|pre_fc_norm)/.test(name)) floats(tensor).fill(0);
  }
  const { shape } = tensors["lm_head.weight"];
  const isAfter = (token, column) => column < 26 && token === letterAfter(97 + column);
  return Object.assign(tensors, {
    "model.embed_tokens.weight": filled(shape, (token, column) => Number((token + 7) % 26 === column)),
    "lm_head.weight": filled(shape, (token, column) => 3 * Number(isAfter(token, column))),
    "mtp.fc.weight": filled(tensors["mtp.fc.weight"].shape, (row, column) =>
      Number(column >= shape[1] && isAfter(97 + row, column - shape[1])),
    ),
  });
}

/** The tensors of a head for a Qwen3.6 checkpoint of tiny-checkpoint.ts: a copy of a layer, and a join. */
export function headFor(tensors) {
  const [, width] = tensors["model.embed_tokens.weight"].shape;
  const copy = (tensor) => ({ ...tensor, data: [tensor.data[0].slice()] });
  const layer = Object.entries(tensors).filter(([name]) => name.includes(".layers.3."));
  const norms = ["norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden"];
  return {
    ...Object.fromEntries(layer.map(([name, each]) => [name.replace(/.*layers\.3/, "mtp.layers.0"), copy(each)])),
    ...Object.fromEntries(norms.map((name) => [`mtp.${name}.weight`, copy(tensors["model.norm.weight"])])),
    "mtp.fc.weight": filled([width, 2 * width], (row, column) => Math.sin(row * 131 + column * column) / 8),
  };
}

/** `architecture` is qwen3.6 or qwen3.6-moe. */
export function writeHeadedCheckpoint(folder, architecture, { chained = false, layers = 4 } = {}) {
  const trunk = writeTinyCheckpoint(folder, architecture, { config: { num_hidden_layers: layers } });
  const tensors = { ...trunk, ...headFor(trunk) };
  writeSafetensors(join(folder, "model.safetensors"), chained ? chain(tensors) : tensors);
  return folder;
}

/** Converts the checkpoint in `folder` with its head, and returns the GGUF's path. */
export async function writeHeadedGguf(folder) {
  const path = join(folder, "headed.gguf");
  await convert(planWithHead(planConversion(folder, {})), ["model.safetensors"], path, () => {});
  return path;
}
