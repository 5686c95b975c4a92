// Loads an embedding or reranking model, and derives the limits of a forward pass.

import { SetupError } from "../../../common/setup-error.ts";
import { Model } from "../../../ffi/model.ts";
import { Pooler, type PoolerShape } from "../../../ffi/pooler.ts";
import { Threads } from "../../../ffi/threads.ts";
import type { Pooling } from "../../../models/metadata/pooling.ts";
import type { EngineFacts, EngineSettings } from "../../protocol/settings.ts";
import { roundCells } from "../model-loader/fit.ts";
import { describeMachine, inspectMachine, type Machine } from "../model-loader/machine.ts";
import { loadOnCpu, placeOnCpu, placeOnGpus } from "../model-loader/place.ts";
import type { PassLimits } from "./pass-planner.ts";

export interface LoadedPooler {
  readonly pooler: Pooler;
  readonly limits: PassLimits;
  readonly facts: EngineFacts;
}

interface Placed {
  readonly model: Model;
  readonly contextLength: number;
  readonly shape: Pick<PoolerShape, "cells" | "batch">;
  /** How many tokens to gather for a pass. */
  readonly tokens: number;
  readonly shortfall?: string;
}

/** An encoder's pass attends over all of its inputs at once, so on the CPU a small pass does the least work. */
const cpuPass = { tokens: 256, inputs: 64 };
const gpuPass = { tokens: 2048, inputs: 256 };
/** An input that cannot be fed in parts needs buffers for all of it, so by default it is no longer than this. */
const longestWhole = 8192;

/** A decoder is placed as for generation, which fits its cache to the memory. */
function placeDecoder(settings: EngineSettings, machine: Machine, { usualLength }: Pooling): Placed {
  const place = machine.gpus.length > 0 ? placeOnGpus : placeOnCpu;
  const { model, context, shortfall } = place({ ...settings, cacheType: "f16", speculation: undefined }, machine);
  const { cells, batch } = context.shape;
  context.free();
  const contextLength = settings.contextLength ?? Math.min(usualLength ?? cells, model.trainedContext, cells);
  const shape = { cells: Math.min(cells, roundCells(contextLength + batch)), batch };
  return { model, contextLength, shape, tokens: batch, shortfall };
}

/** Encoders are small, so the whole of one goes on the GPU. */
function placeEncoder(settings: EngineSettings, machine: Machine, { usualLength = longestWhole }: Pooling): Placed {
  const { gpus } = machine;
  const onGpu = gpus.length > 0;
  const { model, shortfall } = onGpu
    ? { model: Model.load(settings.path, { gpus, gpuLayers: -1, cpuExperts: [] }, { how: "mapped" }) }
    : loadOnCpu(settings.path, machine);
  const contextLength = settings.contextLength ?? Math.min(usualLength, model.trainedContext);
  if (contextLength > model.trainedContext) {
    throw new SetupError(`--max-model-len ${contextLength} is more than the model's ${model.trainedContext} tokens.`);
  }
  const tokens = Math.min(settings.batchTokens ?? Number.POSITIVE_INFINITY, (onGpu ? gpuPass : cpuPass).tokens);
  const batch = roundCells(Math.max(tokens, contextLength));
  return { model, contextLength, shape: { cells: batch, batch }, tokens, shortfall };
}

export function loadPooler(settings: EngineSettings, pooling: Pooling): LoadedPooler {
  const machine = inspectMachine(settings);
  const onGpu = machine.gpus.length > 0;
  const { mode, streams } = pooling;
  const place = streams ? placeDecoder : placeEncoder;
  const { model, contextLength, shape, tokens, shortfall } = place(settings, machine, pooling);
  const threads = new Threads(settings.threads ?? (onGpu && !shortfall ? 1 : machine.cores));
  const slots = Math.min((onGpu ? gpuPass : cpuPass).inputs, shape.batch);
  const pooler = new Pooler(model, { ...shape, mode, streams, slots }, threads);
  // Pages the weights in, loads a GPU's kernels, and shows before the first request that the model runs.
  for (const size of onGpu ? [512, 16, 2] : [2]) {
    const end = Math.min(size, contextLength, shape.batch);
    pooler.run([{ tokens: new Array(end).fill(0), start: 0, end, slot: 0 }]);
    pooler.clear(0);
  }
  const inputs = Math.min(settings.sequences ?? slots, slots);
  const notes = [...describeMachine(machine, threads.count), shortfall, `Inputs of up to ${contextLength} tokens`];
  return {
    pooler,
    limits: { tokens, inputs, cells: shape.cells, streams },
    facts: { contextLength, notes: notes.filter((note) => note !== undefined) },
  };
}
