// Loads an embedding or reranking model, and derives the limits of a forward pass.

import { SetupError } from "../../../common/setup-error.ts";
import type { Model } from "../../../ffi/model.ts";
import { Pooler, type PoolerShape } from "../../../ffi/pooler.ts";
import { Threads } from "../../../ffi/threads.ts";
import type { Pooling } from "../../../models/metadata/pooling.ts";
import { type EngineFacts, type EngineSettings, engineBytes } from "../../protocol/settings.ts";
import { roundCells } from "../model-loader/fit.ts";
import { sharedBytes } from "../model-loader/gpu-memory.ts";
import { hostBytesOf } from "../model-loader/host-memory.ts";
import { describeMachine, inspectMachine, type Machine } from "../model-loader/machine.ts";
import { loadOnCpu, placeOnCpu, placeOnGpus } from "../model-loader/place.ts";
import { loadWeights, weightBytes } from "../model-loader/weights.ts";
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
  readonly offload?: number;
  readonly hostBytes: number;
}

/** An encoder's pass attends over all of its inputs at once, so on the CPU a small pass does the least work. */
const cpuPass = { tokens: 256, inputs: 64 };
const gpuPass = { tokens: 2048, inputs: 256 };
/** An input that cannot be fed in parts needs buffers for all of it, so by default it is no longer than this. */
const longestWhole = 8192;
/** To keep within memory, the default is halved as far as this. */
const shortestWhole = 512;

/** A decoder is placed as for generation, which fits its cache to the memory. */
function placeDecoder(settings: EngineSettings, machine: Machine, { usualLength }: Pooling): Placed {
  const place = machine.gpus.length > 0 ? placeOnGpus : placeOnCpu;
  const { model, context, shortfall, offload } = place(
    { ...settings, cacheType: "f16", speculation: undefined },
    machine,
  );
  const { cells, batch } = context.shape;
  const hostBytes = hostBytesOf(model, context) + sharedBytes(machine, context);
  context.free();
  const contextLength = settings.contextLength ?? Math.min(usualLength ?? cells, model.trainedContext, cells);
  const shape = { cells: Math.min(cells, roundCells(contextLength + batch)), batch };
  return { model, contextLength, shape, tokens: batch, shortfall, offload, hostBytes };
}

/** A pass holds at most some sixteen vectors for each token, and the attention mask in two precisions. */
function passBytes(model: Model, tokens: number): number {
  const width = Number(model.metadata(`${model.metadata("general.architecture")}.embedding_length`));
  return tokens * (16 * 4 * width + 6 * tokens);
}

/** Encoders are small, so the whole of one goes on the GPU. */
function placeEncoder(settings: EngineSettings, machine: Machine, { usualLength = longestWhole }: Pooling): Placed {
  const { gpus } = machine;
  const onGpu = gpus.length > 0;
  const { model, shortfall } = onGpu
    ? { model: loadWeights(settings, { gpus, gpuLayers: -1, cpuExperts: [] }, { how: "mapped" }) }
    : loadOnCpu(settings, machine);
  const inHostMemory = !onGpu || gpus.some((gpu) => gpu.sharesMemory);
  const bytesAt = (batch: number): number =>
    engineBytes + sharedBytes(machine) + (inHostMemory ? weightBytes(settings) + passBytes(model, batch) : 0);
  let fitting = Math.min(usualLength, model.trainedContext);
  while (inHostMemory && fitting >= 2 * shortestWhole && bytesAt(fitting) > machine.freeBytes) fitting >>= 1;
  const contextLength = settings.contextLength ?? fitting;
  if (contextLength > model.trainedContext) {
    throw new SetupError(`--max-model-len ${contextLength} is more than the model's ${model.trainedContext} tokens.`);
  }
  const tokens = Math.min(settings.batchTokens ?? Number.POSITIVE_INFINITY, (onGpu ? gpuPass : cpuPass).tokens);
  const batch = roundCells(Math.max(tokens, contextLength));
  return { model, contextLength, shape: { cells: batch, batch }, tokens, shortfall, hostBytes: bytesAt(batch) };
}

export function loadPooler(
  settings: EngineSettings,
  pooling: Pooling,
  machine = inspectMachine(settings),
): LoadedPooler {
  const onGpu = machine.gpus.length > 0;
  const { reads, head, streams } = pooling;
  const place = streams ? placeDecoder : placeEncoder;
  const { model, contextLength, shape, tokens, shortfall, offload = 0, hostBytes } = place(settings, machine, pooling);
  const threads = new Threads(settings.threads ?? (onGpu && !shortfall ? 1 : machine.cores));
  const slots = Math.min((onGpu ? gpuPass : cpuPass).inputs, shape.batch);
  const pooler = new Pooler(model, { ...shape, reads, head, streams, slots }, threads);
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
    facts: {
      contextLength,
      seat: { gpus: machine.gpus.length, offload },
      hostBytes: Math.min(hostBytes, machine.freeBytes),
      notes: notes.filter((note) => note !== undefined),
    },
  };
}
