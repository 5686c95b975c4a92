// Loads a model that generates: places it, sizes its KV cache, warms it up, and derives the limits of a step.

import { availableParallelism } from "node:os";
import { SetupError } from "../../../common/setup-error.ts";
import type { Context } from "../../../ffi/context.ts";
import type { Model } from "../../../ffi/model.ts";
import { Threads } from "../../../ffi/threads.ts";
import type { EngineFacts, EngineSettings } from "../../protocol/settings.ts";
import type { KvCachePolicy } from "../kv-cache/kv-memory.ts";
import type { BatchLimits } from "../scheduler/batch.ts";
import type { KernelTraits } from "../scheduler/cost-model.ts";
import type { NgramRange } from "../spec-decode/ngram-drafter.ts";
import type { LoadedVision } from "../vision/image-encoder.ts";
import { type LoadedGuesser, loadGuesser, placeDraft } from "./draft.ts";
import { sharedBytes } from "./gpu-memory.ts";
import { hostBytesOf, planSwapSpace } from "./host-memory.ts";
import { describeMachine, inspectMachine, type Machine, samplingThreads } from "./machine.ts";
import { type PagedTest, placeAsAsked } from "./paged.ts";
import { guessesOf, isStateful } from "./shape.ts";
import { kernelTraits } from "./tuning.ts";
import { loadVision, planVision } from "./vision.ts";
import { warmUp } from "./warm-up.ts";

/** A model that is ready to run, and the limits to run it within. */
export interface LoadedModel {
  readonly model: Model;
  readonly context: Context;
  readonly threads: Threads;
  readonly policy: KvCachePolicy;
  readonly limits: BatchLimits;
  readonly ngrams: NgramRange | undefined;
  /** How long tokens may gather before they are sent. A first or last token never waits. */
  readonly reportEveryMs: number;
  readonly kernels: KernelTraits;
  readonly vision?: LoadedVision;
  readonly guessing?: LoadedGuesser & { readonly longest: number };
  readonly facts: EngineFacts;
}

/** With the sequence's own token this makes 64, a whole number of tiles on any device. */
const longestDraft = 63;
/** With no spare core, waking the server stops the kernels for 0.3 ms, which is 5% of a small model's step. */
const crowdedReportMs = 60;

/** `testPaged` stands in for the paged path's self-test, where the GPU is a pretence that computes nothing. */
export function loadModel(
  asked: EngineSettings,
  whole: Machine = inspectMachine(asked),
  testPaged?: PagedTest,
): LoadedModel {
  const { plan, settings, machine: besideTower } = planVision(asked, whole);
  const { draft: draftModel, machine } = placeDraft(settings, besideTower);
  const onGpu = machine.gpus.length > 0;
  const placed = placeAsAsked(settings, machine, testPaged);
  const { model, context, shortfall, offload = 0, tuning, pagedNote } = placed;
  const threads = new Threads(settings.threads ?? (onGpu && !shortfall ? samplingThreads(machine) : machine.cores));
  context.useThreads(threads);
  warmUp(context, model, onGpu);
  const seeing = typeof plan === "object" ? loadVision(plan, model, machine, threads) : plan;
  const vision = typeof seeing === "object" ? seeing : undefined;
  // Jobs with images have been let in.
  if (typeof seeing === "string" && settings.restores?.sees) throw new SetupError(seeing);

  const { cells, slots, batch, rows } = context.shape;
  const { speculation, prefixCaching } = settings;
  const contextLength = settings.contextLength ?? Math.min(model.trainedContext, cells);
  const draft = model.recurrent ? context.rollback : (speculation?.tokens ?? longestDraft);
  const shortest = speculation?.shortestMatch ?? Math.min(2, speculation?.longestMatch ?? 2);
  const guesser = draft > 0 ? loadGuesser(settings, placed, draftModel, threads) : undefined;
  const usedBytes = hostBytesOf(model, context) + sharedBytes(machine, context);
  const swap = planSwapSpace(settings, machine.freeBytes, usedBytes, placed.mappedBytes);
  const notes = [
    ...describeMachine(machine, threads.count),
    pagedNote,
    typeof seeing === "string" ? `Warning: this model will read only text. ${seeing}` : undefined,
    vision && vision.largestTile < vision.encoder.spec.mostTokens
      ? `There is memory for images of up to ${vision.largestTile} tokens`
      : undefined,
    shortfall,
    placed.fewerSequences,
    swap.warning,
    !onGpu && settings.gpuMemoryShare !== undefined
      ? "Warning: --gpu-memory-utilization has no effect on the CPU"
      : undefined,
    `Context of ${contextLength} tokens, cache of ${cells}, up to ${slots - 1} sequences at once`,
    contextLength < model.trainedContext && settings.contextLength === undefined && settings.cacheTokens === undefined
      ? `The model's full context of ${model.trainedContext} tokens does not fit in memory; --kv-cache-dtype fp8 makes more room`
      : undefined,
    typeof guesser === "object"
      ? `Drafts come from ${context.head ? "the MTP head" : "the draft model"}, whose pass takes ${Math.round(100 * guesser.relativeCost)}% of the model's`
      : guesser && `Warning: --speculative-config is using ngram: ${guesser}`,
    draft === 0 && (speculation?.tokens ?? 1) > 0 && speculation !== undefined
      ? "Warning: --speculative-config has no effect: this model's state cannot take a draft back"
      : undefined,
  ];
  return {
    model,
    context,
    threads,
    policy: {
      ...tuning.cache,
      cells,
      slots,
      prefixCaching,
      stateful: isStateful(model),
      sharesPositions: vision !== undefined && model.hasAxes,
      hostBytes: swap.swapBytes,
    },
    limits: {
      sequences: slots - 1,
      tokens: Math.min(batch, settings.batchTokens ?? batch),
      rows,
      draft,
      evenDrafts: model.recurrent,
      wholeTiles: settings.vision?.bidirectional,
    },
    ngrams: draft > 0 ? { shortest, longest: speculation?.longestMatch ?? Math.max(shortest, 32) } : undefined,
    reportEveryMs: threads.count >= availableParallelism() ? crowdedReportMs : 0,
    kernels: kernelTraits(machine, tuning),
    vision,
    guessing: typeof guesser === "object" ? { ...guesser, longest: guessesOf(settings) } : undefined,
    facts: {
      contextLength,
      seat: { gpus: machine.gpus.length, offload, paged: context.lookup === "paged", sees: vision !== undefined },
      hostBytes: swap.hostBytes + whole.freeBytes - machine.freeBytes,
      largestTile: vision?.largestTile,
      notes: notes.filter((note) => note !== undefined),
    },
  };
}
