// What an architecture declares, so that its checkpoints can be converted.

import type { JsonObject } from "../../../common/json.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import type { Tensor } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";

/** Tensors by their GGUF names. An optional one that the checkpoint lacks is undefined. */
export type Tensors = Readonly<Record<string, Tensor | undefined>>;

/** One config's model, as libllama wants it. */
export interface ModelMapping {
  readonly layerCount: number;
  /** GGUF keys, less the architecture's prefix. */
  readonly metadata: Metadata;
  readonly notes?: readonly string[];
  tensors(weights: Weights): Tensors;
}

/** What a checkpoint is served for. With `answers`, a language model scores by the logits of two of its tokens. */
export type Role =
  | { readonly kind: "generate" }
  | { readonly kind: "embed"; readonly projection?: () => Tensors }
  | { readonly kind: "score"; readonly answers?: readonly [no: number, yes: number]; readonly perToken?: boolean };

/** How one kind of Transformers checkpoint maps onto one of libllama's graphs. */
export interface Architecture {
  readonly title: string;
  /** The values of `architectures` in config.json that this covers. */
  readonly classes: readonly string[];
  /** The `model_type` of its text model, where one wrapper class holds several. */
  readonly modelType?: string;
  /** Set if only some configs of those classes are for this graph. The table's first match is taken. */
  suits?(config: JsonFields): boolean;
  readonly ggufName: string;
  /** What the config class in Transformers assumes for keys that config.json omits. */
  readonly defaults: JsonObject;
  /** The tensors on which libllama's graph does not apply NVFP4's outer scale. They are widened to BF16. */
  readonly dropsScale?: RegExp;
  /** Set if it can embed and score: how it pools when its checkpoint does not say. */
  readonly usualPooling?: "mean" | "cls" | "last";
  /** Throws Unsupported for any setting that the graph would silently compute differently. */
  describe(config: JsonFields, role: Role): ModelMapping;
  /** Set if it turns speech into text: the keys that say how. */
  speechMetadata?(folder: string, config: JsonFields): Metadata;
}
