// Loads what guesses for speculative decoding: a draft model, before its target takes the memory, or an MTP head.

import type { Context } from "../../../ffi/context.ts";
import type { Model } from "../../../ffi/model.ts";
import type { Threads } from "../../../ffi/threads.ts";
import { Attribute, tokenBytes, tokenTable } from "../../../ffi/tokenizer.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import type { KvCachePolicy } from "../kv-cache/kv-memory.ts";
import { gpuReserve, sharedBytes } from "./gpu-memory.ts";
import { hostBytesOf, workBytes } from "./host-memory.ts";
import type { Machine } from "./machine.ts";
import { unlessBroken } from "./optional-part.ts";
import { placeAsAsked, type Tuned } from "./paged.ts";
import { guessesOf, isStateful } from "./shape.ts";
import { weightBytes } from "./weights.ts";

/** The share of the memory that a draft model's cache may take. */
const cacheShare = 1 / 10;
/** With more decoders than this, a step has no time to spare for drafts. */
const mostDrafted = { cpu: 8, gpu: 32 };

/** Also gives the machine that is left for the target. */
export function placeDraft(settings: EngineSettings, machine: Machine): { draft?: Tuned | string; machine: Machine } {
  const path = settings.speculation?.draft;
  if (path === undefined) return { machine };
  const [gpu] = machine.gpus;
  const draft = unlessBroken(() => {
    const { device, descriptors, cacheType, prefixCaching } = settings;
    const weights = weightBytes({ path, descriptors });
    const own: EngineSettings = {
      ...{ path, descriptors, device, gpus: 1, cacheType, prefixCaching },
      // Twice as many, for a recurrent model's copies.
      sequences: 2 * mostDrafted[gpu ? "gpu" : "cpu"] + 1,
      gpuMemoryShare: gpu && (weights + gpuReserve) / gpu.totalBytes + cacheShare,
    };
    const part = 2 * weights + 2 * workBytes + cacheShare * machine.freeBytes + sharedBytes(machine);
    const freeBytes = Math.min(machine.freeBytes, part);
    return placeAsAsked(own, { ...machine, gpus: machine.gpus.slice(0, 1), freeBytes });
  });
  if (typeof draft === "string") return { draft, machine };
  const freeBytes = Math.max(0, machine.freeBytes - hostBytesOf(draft.model, draft.context));
  const reservedBytes = (machine.reservedBytes ?? 0) + (gpu ? draft.context.bytesOn(gpu) : 0);
  return { draft, machine: { ...machine, freeBytes, reservedBytes } };
}

/** The first ordinary token that the two spell differently. Their sizes and their added tokens may differ. */
function firstDifference(target: Model, draft: Model): number | undefined {
  const [{ attributes }, { attributes: own }] = [tokenTable(target), tokenTable(draft)];
  const stride = Math.ceil(attributes.length / 4096);
  for (let token = 0; token < Math.min(attributes.length, own.length); token += stride) {
    if (!((attributes[token] ?? 0) & Attribute.normal)) continue;
    if (Buffer.compare(tokenBytes(target, token), tokenBytes(draft, token)) !== 0) return token;
  }
  return undefined;
}

/** The quickest of a few passes of one token, the first of which also warms the context up. */
function passMs(context: Context, rows?: Float32Array): number {
  const times = [0, 1, 2, 3].map(() => {
    const began = performance.now();
    context.feed(0, 0, 0, true);
    context.decode(rows && { rows });
    context.wait();
    context.remove(0, 0);
    return performance.now() - began;
  });
  return Math.min(...times);
}

export interface LoadedHead {
  readonly context: Context;
  readonly vocabularySize: number;
  /** What one of its passes costs, in the target's. */
  readonly relativeCost: number;
}

export interface LoadedDraft extends LoadedHead {
  readonly policy: KvCachePolicy;
  /** A recurrent state cannot take guesses back, so they go to a copy, in the slot that is this much higher. */
  readonly copyOffset: number;
}

export type LoadedGuesser = LoadedHead | LoadedDraft;

/** Gives a reason if what was asked for cannot guess. */
export function loadGuesser(
  settings: EngineSettings,
  { model, context }: Pick<Tuned, "model" | "context">,
  draft: Tuned | string | undefined,
  threads: Threads,
): LoadedGuesser | string | undefined {
  if (context.head !== undefined) {
    const relativeCost = passMs(context.head, new Float32Array(model.hiddenWidth)) / passMs(context);
    return { context: context.head, vocabularySize: tokenTable(model).attributes.length, relativeCost };
  }
  if (settings.speculation?.head) return "this model has no MTP head";
  if (typeof draft !== "object") return draft;
  const different = firstDifference(model, draft.model);
  if (different !== undefined) {
    draft.context.free();
    draft.model.free();
    return `the draft model has another vocabulary, first at token ${different}`;
  }
  draft.context.useThreads(threads);
  const relativeCost = passMs(draft.context) / passMs(context);
  const { cells, slots } = draft.context.shape;
  const own = Math.floor(slots / 2);
  const policy = {
    ...draft.tuning.cache,
    ...{ cells: cells - own * guessesOf(settings), slots: own, hostBytes: 0, stateful: isStateful(draft.model) },
    // There is no swap space, so idle prefixes stay where they are.
    ...{ prefixCaching: settings.prefixCaching, idleCells: Number.POSITIVE_INFINITY },
  };
  const vocabularySize = tokenTable(draft.model).attributes.length;
  const copyOffset = draft.model.recurrent ? own : 0;
  return { context: draft.context, vocabularySize, policy, copyOffset, relativeCost };
}
