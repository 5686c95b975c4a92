// Reads from an `mmproj` file how images are prepared for it.

import type { JsonObject } from "../../common/json.ts";
import { SetupError } from "../../common/setup-error.ts";
import { parseJsonFields } from "../files/json-fields.ts";
import { type ProcessorKind, VISION_KEYS, type Vision } from "../metadata/vision.ts";
import { type GgufHeader, readGgufHeader } from "./read.ts";

/** A number among the `clip.vision.` keys. */
type Read = (key: string, fallback?: number) => number;

interface Projector {
  readonly processor: ProcessorKind;
  /** The values of `general.architecture` that its rows are made for. */
  readonly architectures: readonly string[];
  /** The processor's settings that follow from the tower's shape. */
  fixed(read: Read): JsonObject;
  /** Those that its publisher's checkpoints have, for a file that does not record its own. */
  usual?(read: Read): JsonObject;
  bidirectional?(model: GgufHeader["metadata"]): boolean;
}

const tokensPerTile = (read: Read, merge: number): number =>
  (Math.floor(read("image_size") / read("patch_size")) / read("projector.scale_factor", merge)) ** 2;

function qwen(architectures: readonly string[], fewestTokens: number): Projector {
  return {
    processor: "qwen",
    architectures,
    fixed: (read) => ({ patch_size: read("patch_size"), merge_size: read("spatial_merge_size", 2) }),
    usual(read) {
      const pixels = (read("patch_size") * read("spatial_merge_size", 2)) ** 2;
      const shortest_edge = read("image_min_pixels", fewestTokens * pixels);
      return { size: { shortest_edge, longest_edge: read("image_max_pixels", 16_384 * pixels) } };
    },
  };
}

const gemma4: Projector = {
  processor: "gemma4",
  architectures: ["gemma4"],
  fixed: (read) => ({ patch_size: read("patch_size"), pooling_kernel_size: read("projector.scale_factor", 3) }),
  // A GGUF does not say. Of Google's models, just those with per-layer embeddings are causal.
  bidirectional: (model) => !model.get("gemma4.embedding_length_per_layer_input"),
};

const PROJECTORS: ReadonlyMap<string, Projector> = new Map(
  Object.entries<Projector>({
    idefics3: {
      processor: "idefics3",
      architectures: ["llama"],
      fixed: (read) => ({
        max_image_size: { longest_edge: read("image_size") },
        image_seq_len: tokensPerTile(read, 2),
      }),
      usual: (read) => ({ size: { longest_edge: read("preproc_image_size", 4 * read("image_size")) } }),
    },
    "qwen2.5vl_merger": qwen(["qwen2vl"], 4),
    qwen3vl_merger: qwen(["qwen3vl", "qwen3vlmoe", "qwen35", "qwen35moe"], 64),
    gemma3: {
      processor: "gemma3",
      architectures: ["gemma3"],
      fixed: (read) => ({
        size: { height: read("image_size"), width: read("image_size") },
        image_seq_length: tokensPerTile(read, 4),
      }),
      bidirectional: () => true,
    },
    gemma4v: gemma4,
    gemma4uv: gemma4,
    pixtral: {
      processor: "pixtral",
      architectures: ["llama", "mistral3"],
      fixed: (read) => ({ patch_size: read("patch_size"), spatial_merge_size: read("spatial_merge_size", 1) }),
      usual: (read) => ({ size: { longest_edge: read("image_size") } }),
    },
  }),
);

/** Whether some tower is made for a text model of this architecture. Most Llamas have none. */
export function mayHaveTower(architecture: string): boolean {
  return architecture !== "llama" && [...PROJECTORS.values()].some((each) => each.architectures.includes(architecture));
}

export function fixedSettings(projector: string, read: Read): JsonObject {
  return PROJECTORS.get(projector)?.fixed(read) ?? {};
}

/**
 * `model` is the header of the text model that it should serve. A tower that was converted with that model needs none.
 * Throws a SetupError if the two do not go together, or the file is of no kind that can be run.
 */
export function describeProjector(path: string, model?: GgufHeader["metadata"]): Vision {
  const { metadata } = readGgufHeader(path);
  if (metadata.get("clip.has_vision_encoder") !== true) throw new SetupError(`${path} has no vision tower.`);
  const type = String(metadata.get("clip.projector_type") || metadata.get("clip.vision.projector_type"));
  const projector = PROJECTORS.get(type);
  if (!projector) {
    const known = [...PROJECTORS.keys()].join(", ");
    throw new SetupError(`${path} has the projector ${type.slice(0, 40)}, and those that run are ${known}.`);
  }
  const read: Read = (key, fallback) => {
    const value = metadata.get(`clip.vision.${key}`) ?? fallback;
    if (typeof value === "number" && value > 0) return value;
    throw new SetupError(`${path} is damaged: it has no clip.vision.${key}. Download it again.`);
  };
  if (model) {
    const architecture = String(model.get("general.architecture"));
    const width = model.get(`${architecture}.embedding_length`);
    if (!projector.architectures.includes(architecture) || width !== read("projection_dim")) {
      throw new SetupError(
        `${path} is for another model: it is a ${type} projector of width ${read("projection_dim")}, and this is ` +
          `a ${architecture} model of width ${width}.`,
      );
    }
  }
  const recorded = metadata.get(VISION_KEYS.settings);
  const own = recorded ? parseJsonFields(String(recorded), `${VISION_KEYS.settings} in ${path}`).json : undefined;
  return {
    path,
    processor: metadata.get(VISION_KEYS.processor) === "smolvlm" ? "smolvlm" : projector.processor,
    settings: { ...(own ?? projector.usual?.(read)), ...projector.fixed(read) },
    bidirectional: Boolean(metadata.get(VISION_KEYS.bidirectional) ?? projector.bidirectional?.(model ?? new Map())),
  };
}
