// Turns settings into the sizes of libllama's context: KV cache cells, slots, and tokens in a batch.

import { SetupError } from "../../../common/setup-error.ts";
import type { ContextShape } from "../../../ffi/context.ts";
import type { Model } from "../../../ffi/model.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import { roundCells } from "./fit.ts";
import type { Tuning } from "./tuning.ts";

/** libllama has at most 256 slots, and the prefix cache keeps one spare. */
const mostSequences = 255;
/** The attention mask has an element for each cell and token of a step. This keeps it within 512 MB. */
const largestMask = 2 ** 28;
/** The default context is at least this long, even if part of the model must then be offloaded to the CPU. */
const usefulContext = 8192;
const recurrentDraft = 4;

export function isStateful(model: Model): boolean {
  return model.recurrent || model.slidingWindow > 0;
}

/** The sizes between which the KV cache may be chosen. */
export function cellRange(model: Model, settings: EngineSettings, tuning: Tuning): { least: number; most: number } {
  const { contextLength, cacheTokens, path } = settings;
  if (!model.generates) throw new SetupError(`${path} is not a model that generates text a token at a time.`);
  if (contextLength !== undefined && contextLength > model.trainedContext) {
    throw new SetupError(
      `--max-model-len ${contextLength} is more than the model's ${model.trainedContext} tokens. Lower it, or serve the model's safetensors, not a GGUF, and extend them with YaRN through --hf-overrides.`,
    );
  }
  if (cacheTokens !== undefined) {
    if (cacheTokens < (contextLength ?? 0)) {
      throw new SetupError(`--kv-cache-tokens ${cacheTokens} cannot hold one context of ${contextLength} tokens.`);
    }
    return { least: roundCells(cacheTokens), most: roundCells(cacheTokens) };
  }
  const longest = contextLength ?? model.trainedContext;
  // Every slot can hold a whole context, and no more.
  const useful = tuning.lookup === "paged" ? (mostSequences + 1) * longest : Number.POSITIVE_INFINITY;
  return {
    least: roundCells(contextLength ?? Math.min(usefulContext, model.trainedContext)),
    most: roundCells(Math.max(2 * longest, Math.min(tuning.cells, useful))),
  };
}

export function shapeFor(model: Model, settings: EngineSettings, tuning: Tuning, cells: number): ContextShape {
  const usual = isStateful(model) ? tuning.statefulSequences : mostSequences;
  const { lookup } = tuning;
  const masked = lookup === "paged" ? tuning.batch : 2 ** Math.floor(Math.log2(largestMask / cells));
  const roomiest = Math.max(512, Math.min(tuning.batch, masked));
  const step = Math.min(settings.batchTokens ?? roomiest, roomiest, cells);
  const slots = Math.min(settings.sequences ?? usual, mostSequences, step) + 1;
  // Rolling a recurrent state back multiplies its size, so that is done only on request.
  const rollback = model.recurrent && settings.speculation ? (settings.speculation.tokens ?? recurrentDraft) : 0;
  const text = Math.max(step, slots, rollback + 2);
  const batch = Math.max(text, Math.min(cells, settings.vision?.wholeTokens ?? 0));
  const { cacheType } = settings;
  // The fused kernel would round an f32 cache to f16.
  const fusedAttention = cacheType !== "f32";
  const longest = Math.min(cells, settings.contextLength ?? model.trainedContext);
  return { cells, slots, batch, rows: Math.min(text, 256), rollback, cacheType, fusedAttention, lookup, longest };
}
