// A small Gemma 3 checkpoint with its vision tower in a shard of its own. It needs no Python.

import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tensorMaker, writeTinyCheckpoint } from "./tiny-checkpoint.ts";
import { writeSafetensors } from "./write-safetensors.ts";

export const PREPROCESSOR = { image_mean: [0.5, 0.4, 0.3], image_std: 0.25, do_pan_and_scan: null };

function towerTensors() {
  const make = tensorMaker(3);
  const layer = (name, ...shape) => ({
    [`vision_tower.vision_model.${name}.weight`]: shape.length > 1 ? make.matrix(shape) : make.around(1, ...shape),
    [`vision_tower.vision_model.${name}.bias`]: make.around(0, shape[0]),
  });
  return Object.assign(
    layer("embeddings.patch_embedding", 32, 3, 4, 4),
    ...["q", "k", "v", "out"].map((name) => layer(`encoder.layers.0.self_attn.${name}_proj`, 32, 32)),
    ...["encoder.layers.0.layer_norm1", "encoder.layers.0.layer_norm2", "post_layernorm"].map((name) =>
      layer(name, 32),
    ),
    layer("encoder.layers.0.mlp.fc1", 64, 32),
    layer("encoder.layers.0.mlp.fc2", 32, 64),
    {
      "vision_tower.vision_model.embeddings.position_embedding.weight": make.matrix([16, 32]),
      "multi_modal_projector.mm_soft_emb_norm.weight": make.around(0, 32),
      "multi_modal_projector.mm_input_projection_weight": make.matrix([32, 64]),
    },
  );
}

/** Its shards are text.safetensors and vision.safetensors. Gives the tensors of the second. */
export function writeTinyVisionCheckpoint(folder, vision = {}) {
  const named = Object.entries(writeTinyCheckpoint(folder, "gemma3"));
  const text = Object.fromEntries(named.map(([name, tensor]) => [`language_model.${name}`, tensor]));
  const shards = { "text.safetensors": text, "vision.safetensors": towerTensors() };
  rmSync(join(folder, "model.safetensors"));
  for (const [file, tensors] of Object.entries(shards)) writeSafetensors(join(folder, file), tensors);
  const listed = Object.entries(shards).flatMap(([file, tensors]) => Object.keys(tensors).map((name) => [name, file]));
  const write = (file, json) => writeFileSync(join(folder, file), JSON.stringify(json));
  const { architectures: _, ...text_config } = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
  const sizes = { hidden_size: 32, intermediate_size: 64, num_hidden_layers: 1, num_attention_heads: 2 };
  write("config.json", {
    architectures: ["Gemma3ForConditionalGeneration"],
    text_config,
    vision_config: { ...sizes, image_size: 16, patch_size: 4, ...vision },
    mm_tokens_per_image: 4,
  });
  write("model.safetensors.index.json", { weight_map: Object.fromEntries(listed) });
  write("preprocessor_config.json", PREPROCESSOR);
  return shards["vision.safetensors"];
}
