// Binds a libllama model: loading its weights, and reading its metadata.

import type { Gpu } from "./devices.ts";
import { cString, native, readText, required } from "./library.ts";
import type { Handle } from "./symbols.ts";

/** Where a model's weights go. */
export interface Placement {
  readonly gpus: readonly Gpu[];
  /** How many layers, counted from the last, are on the GPUs. The output layer counts as one. */
  readonly gpuLayers: number;
  /** The layers whose experts stay in host memory. */
  readonly cpuExperts: readonly number[];
  /** Whether the token embeddings are on the first GPU. libllama would keep them in host memory. */
  readonly gpuEmbeds?: boolean;
}

/** How a model's weights are held in host memory. */
export interface Storage {
  /**
   * They are `mapped` from the file, `copied`, or copied and then `packed` for our CPU kernels, which is only for a
   * model with no GPU. A `dry` model has none, and serves to measure contexts.
   */
  readonly how: "mapped" | "copied" | "packed" | "dry";
  /** Whether ggml may first copy some types into layouts of its own. It may by default. */
  readonly ggmlRepacks?: boolean;
}

/** A GGUF model in memory. */
export class Model {
  readonly trainedContext: number;
  readonly layers: number;
  /** 0 if no layer has a sliding window. */
  readonly slidingWindow: number;
  /** Whether some layers keep a running state in place of a cell for each token. */
  readonly recurrent: boolean;
  /** Whether it is a plain decoder, which writes a token at a time. */
  readonly generates: boolean;
  /** The width of a row that it is fed in place of a token. */
  readonly inputWidth: number;
  /** Whether a position has a time, a row and a column (M-RoPE). */
  readonly hasAxes: boolean;
  /** Whether its file has an MTP head, and the width of the rows that such a head reads. */
  readonly hasHead: boolean;
  readonly hiddenWidth: number;

  static load(path: string, placement: Placement, { how, ggmlRepacks = true }: Storage, withHead = false): Model {
    const { gpus, gpuLayers, cpuExperts, gpuEmbeds = false } = placement;
    const devices = BigUint64Array.of(...gpus.map((gpu) => gpu.handle), 0n);
    const onCpu = cpuExperts.length > 0 ? `^blk\\.(${cpuExperts.join("|")})\\.ffn_\\w+_exps\\.` : "";
    const handle = native().pl_model_load(
      cString(path),
      devices,
      gpuLayers,
      cString(onCpu),
      gpuEmbeds,
      how === "mapped",
      how === "dry",
      ggmlRepacks,
      withHead,
    );
    required(handle, `Cannot load ${path}`);
    if (how === "packed") native().pl_model_allow_packing(handle);
    return new Model(handle);
  }

  static loadVocabulary(path: string): Model {
    return new Model(required(native().pl_model_load_vocabulary(cString(path)), `Cannot load ${path}`));
  }

  constructor(readonly handle: Handle) {
    const facts = new Int32Array(9);
    native().pl_model_facts(handle, facts);
    const [
      trainedContext = 0,
      layers = 0,
      slidingWindow = 0,
      recurrent,
      generates,
      inputWidth = 0,
      hasAxes,
      heads = 0,
      hiddenWidth = 0,
    ] = facts;
    this.trainedContext = trainedContext;
    this.layers = layers;
    this.slidingWindow = slidingWindow;
    this.recurrent = recurrent === 1;
    this.generates = generates === 1;
    this.inputWidth = inputWidth;
    this.hasAxes = hasAxes === 1;
    this.hasHead = heads > 0;
    this.hiddenWidth = hiddenWidth;
  }

  /** A short scalar value of the GGUF's metadata, as text. */
  metadata(key: string): string | undefined {
    return readText((buffer, capacity) => native().pl_model_metadata(this.handle, cString(key), buffer, capacity));
  }

  /** Has a LongRoPE model use the factors for its original context. Call it before the first pass. */
  useShortRope(): void {
    native().pl_model_use_short_rope(this.handle);
  }

  canEmbedOn(gpu: Gpu): boolean {
    return native().pl_model_can_embed_on(this.handle, gpu.handle);
  }

  free(): void {
    native().pl_model_free(this.handle);
  }
}
