// What a vision tower declares, so that it can be converted.

import type { JsonObject } from "../../../common/json.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import type { ProcessorKind } from "../../metadata/vision.ts";
import type { Tensors } from "../architectures/architecture.ts";
import type { Weights } from "../weights/weights.ts";

/** One config's tower and projector, in llama.cpp's `mmproj` form. */
export interface TowerMapping {
  /** llama.cpp's name for it. */
  readonly projector: string;
  readonly activation: "gelu" | "silu";
  /** GGUF keys, less `clip.vision.`. */
  readonly metadata: Metadata;
  /** These two are set where the projector does not imply them. */
  readonly processor?: ProcessorKind;
  readonly bidirectional?: boolean;
  /** The tower's own weights are under `tower`, whatever the checkpoint calls it. */
  tensors(weights: Weights): Tensors;
}

export interface Tower {
  /** What Transformers assumes for `vision_config`, and for every other key of config.json that only the tower reads. */
  readonly defaults: JsonObject;
  /** What its image processor assumes for `image_mean`, `image_std` and `do_normalize`. */
  readonly normalization: JsonObject;
  /** A tensor of the text model that it reads too. */
  readonly borrows?: string;
  /** Throws Unsupported for any setting that the graph would silently compute differently. */
  describe(config: JsonFields, tokenId: (setting: string, usual: string) => number): TowerMapping;
}
