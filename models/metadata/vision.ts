// A model's vision tower, and the settings with which images are prepared for it.

import type { JsonObject } from "../../common/json.ts";

/** Transformers' image processors. `qwen` is that of Qwen2.5-VL, Qwen3-VL, Qwen3.5 and Qwen3.6. */
export type ProcessorKind = "idefics3" | "smolvlm" | "qwen" | "gemma3" | "gemma4" | "pixtral";

export interface Vision {
  /** A GGUF file in llama.cpp's `mmproj` form. */
  readonly path: string;
  readonly processor: ProcessorKind;
  /** The processor's and the image processor's settings in one object, in Transformers' spelling. Some may be absent. */
  readonly settings: JsonObject;
  /** Whether an image's tokens attend to each other in both directions, so that they must share a forward pass. */
  readonly bidirectional: boolean;
}

/** The keys of an `mmproj` file for what a checkpoint declares and llama.cpp has no key for. */
export const VISION_KEYS = {
  processor: "plumbline.vision.processor",
  settings: "plumbline.vision.settings",
  bidirectional: "plumbline.vision.bidirectional",
} as const;
