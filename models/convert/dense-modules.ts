// Maps sentence-transformers' Dense modules, which follow the pooling.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { activations } from "../../ffi/pooler.ts";
import { Unsupported } from "../checkpoint/unsupported.ts";
import { readJsonFields } from "../files/json-fields.ts";
import type { Metadata } from "../gguf/write.ts";
import { POOLING_KEYS } from "../metadata/pooling.ts";
import type { Tensors } from "./architectures/architecture.ts";
import { linear } from "./architectures/parts/blocks.ts";
import { valuesOf } from "./tensors/floats.ts";
import { withScratch } from "./tensors/scratch.ts";
import { columnCount, range, type Tensor } from "./tensors/tensor.ts";
import { openShards } from "./weights/safetensors.ts";
import { openWeights } from "./weights/weights.ts";

interface Dense {
  readonly folder: string;
  readonly inputs: number;
  readonly outputs: number;
  readonly hasBias: boolean;
  readonly activation: string;
}

export interface Projection {
  readonly metadata: Metadata;
  tensors(): Tensors;
}

function readDense(folder: string): Dense {
  const [path, weights] = [join(folder, "config.json"), join(folder, "model.safetensors")];
  if (!existsSync(path))
    throw new SetupError(`${path} is missing, though modules.json lists its Dense module. Download it.`);
  if (!existsSync(weights)) {
    throw new SetupError(
      `${weights} is missing. Download it, or if there is only a pytorch_model.bin, write the model again with ` +
        "sentence-transformers: SentenceTransformer(MODEL).save(FOLDER).",
    );
  }
  const config = readJsonFields(path);
  const name = config.string("activation_function") ?? "Tanh";
  const activation = name.replace(/.*\./, "").toLowerCase();
  if (![...activations, "identity"].includes(activation)) throw new Unsupported(`its Dense module ends in ${name}`);
  if (config.flag("use_residual")) throw new Unsupported("its Dense module has a residual connection");
  const [inputs, outputs] = [config.size("in_features"), config.size("out_features")];
  return { folder, inputs, outputs, hasBias: config.flag("bias") ?? true, activation };
}

/** These are small, so they are read whole, and their file is closed. */
function readLayer(name: string, { folder, inputs, outputs }: Dense): Tensors {
  using shards = openShards(folder, ["model.safetensors"]);
  const layer = linear(name, openWeights(shards, []).weights.under("linear"));
  const shape = layer[`${name}.weight`]?.shape;
  if (`${shape}` !== `${[outputs, inputs]}`) {
    throw new SetupError(`The weights in ${folder} are [${shape}], but its config.json says [${outputs},${inputs}].`);
  }
  const held = (tensor: Tensor): Tensor => {
    const [values, width] = [withScratch(() => valuesOf(tensor).slice()), columnCount(tensor.shape)];
    const row = (index: number): Uint8Array => new Uint8Array(values.buffer, 4 * index * width, 4 * width);
    return { type: "F32", shape: tensor.shape, rows: (indices) => new Uint8Array(Buffer.concat(indices.map(row))) };
  };
  return Object.fromEntries(Object.entries(layer).map(([key, tensor]) => [key, tensor && held(tensor)]));
}

/** libllama loads only tensors that it has a name for: EmbeddingGemma's two layers, and elsewhere a classifier's. */
export function mapDense(folders: readonly string[], ggufName: string): Projection | undefined {
  const layers = folders.map(readDense);
  const [first, second] = layers;
  if (!first) return undefined;
  if (layers.length === 1 && (ggufName === "bert" || ggufName === "modern-bert")) {
    return {
      metadata: {
        [`${ggufName}.classifier.output_labels`]: range(first.outputs).map(String),
        [POOLING_KEYS.activation]: first.activation,
      },
      tensors: () => readLayer("cls.output", first),
    };
  }
  const arePlain = layers.every(({ hasBias, activation }) => !hasBias && activation === "identity");
  if (ggufName !== "gemma-embedding" || !second || layers.length > 2 || !arePlain || second.outputs !== first.inputs) {
    throw new Unsupported(
      "the engine has one Dense module after a BERT, RoBERTa or ModernBERT, and EmbeddingGemma's two",
    );
  }
  const sizes = [first, second].flatMap(({ inputs, outputs }, at) => [
    [`${ggufName}.dense_${at + 2}_feat_in`, { u32: inputs }],
    [`${ggufName}.dense_${at + 2}_feat_out`, { u32: outputs }],
  ]);
  return {
    metadata: Object.fromEntries(sizes),
    tensors: () => ({ ...readLayer("dense_2", first), ...readLayer("dense_3", second) }),
  };
}
