// A resolved model: its GGUF file, and the defaults that come with it.

import type { SamplerSettings } from "../../ffi/sampler.ts";
import type { Pooling } from "./pooling.ts";
import type { Speech } from "./speech.ts";
import type { Vision } from "./vision.ts";

/** What a request gets for the fields that it leaves out. */
export interface SamplingDefaults extends Partial<Omit<SamplerSettings, "logitBias" | "seed">> {
  /** The output limit of a request that sets none. */
  readonly maxTokens?: number;
  /** The operator's limit on every request's output, whatever it asks for. */
  readonly maxTokensCap?: number;
  /** The opposite of `skip_special_tokens`. */
  readonly showsControlTokens?: boolean;
  /** Whether JSON under a schema has no white space, as with `disable_any_whitespace`. */
  readonly compactJson?: boolean;
}

/** A model on disk, in the form that the engine loads. */
export interface ModelFile {
  /** A GGUF file; the first one of a split model. */
  readonly path: string;
  /** From the model's generation config, or the GGUF's `general.sampling` keys. */
  readonly samplingDefaults: SamplingDefaults;
  /** The generation config's end tokens, which a GGUF's vocabulary may not list. */
  readonly endTokens: readonly number[];
  readonly chatTemplate: string | undefined;
  /** Set for a model that embeds or reranks, and does not generate. */
  readonly pooling?: Pooling;
  /** Set for a model that turns speech into text, and does nothing else. */
  readonly speech?: Speech;
  /** Set for a model that reads images. */
  readonly vision?: Vision;
}
