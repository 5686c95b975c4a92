// Places a model's weights and KV cache on the CPU or the GPUs, offloading what does not fit.

import { SetupError } from "../../../common/setup-error.ts";
import { Context } from "../../../ffi/context.ts";
import type { Model, Placement } from "../../../ffi/model.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import { fits, largestCache, lowestLevel, type Measure, roundCells } from "./fit.ts";
import { reservedOn, sharedBytes, sharedPool, usableBytes } from "./gpu-memory.ts";
import { checkStatedCache, gibibytes, hostBytesOf, openHostCache, shortestContext } from "./host-memory.ts";
import type { Machine } from "./machine.ts";
import { cellRange, isStateful, shapeFor } from "./shape.ts";
import { fewestSequences, sequencesThatFit } from "./state-slots.ts";
import { storageOnCpu } from "./storage.ts";
import { gpuTuning, type Tuning } from "./tuning.ts";
import { loadWeights, weightBytes } from "./weights.ts";

export interface Placed {
  readonly model: Model;
  readonly context: Context;
  /** Says what did not fit. On a GPU, that part runs on the CPU. */
  readonly shortfall?: string;
  /** The level of `placementAt`. */
  readonly offload?: number;
  /** Says that fewer sequences run than usual. */
  readonly fewerSequences?: string;
  /** The weights that are mapped from their file. */
  readonly mappedBytes: number;
}

export function loadOnCpu(settings: EngineSettings, machine: Machine): Omit<Placed, "context"> {
  const bytes = weightBytes(settings);
  const storage = storageOnCpu(bytes, machine);
  const model = loadWeights(settings, { gpus: [], gpuLayers: 0, cpuExperts: [] }, storage);
  // What ggml repacks is a copy, even in a mapped model.
  if (storage.fits) return { model, mappedBytes: 0 };
  const shortfall = `Warning: the weights take ${gibibytes(bytes)}, and ${gibibytes(machine.freeBytes)} is free for this model, so they stay mapped from their file, which is slower. --quantization makes them smaller`;
  return { model, shortfall, mappedBytes: bytes };
}

export function placeOnCpu(settings: EngineSettings, machine: Machine): Placed {
  const loaded = loadOnCpu(settings, machine);
  const { context, shortfall } = openHostCache(loaded.model, settings, machine.freeBytes, loaded.mappedBytes);
  return { ...loaded, context, shortfall: [loaded.shortfall, shortfall].filter(Boolean).join(". ") || undefined };
}

/** Level 0 is all on the GPUs. The next levels move experts off, a layer at a time, and the last ones whole layers. */
function placementAt(level: number, layers: number, expertLayers: number, { gpus }: Machine): Placement {
  const moved = Math.min(level, expertLayers);
  // Evenly spaced, so that each of several GPUs is relieved alike.
  const cpuExperts = Array.from({ length: moved }, (_, index) => Math.floor((index * layers) / moved));
  return { gpus, cpuExperts, gpuLayers: level > moved ? layers + 1 - (level - moved) : -1 };
}

/** What the GPUs cannot hold of a stated cache goes to the host, with its layers. */
function checkBesideHost(
  settings: EngineSettings,
  cells: number,
  spare: Measure,
  budgets: readonly number[],
  hostBytes: number,
): void {
  const room = budgets.reduce((sum, budget) => sum + Math.max(0, budget), hostBytes);
  const inAll = (size: number): number => spare(size).reduce((sum, bytes) => sum + bytes);
  let base: number | undefined;
  const left: Measure = (size) => {
    base ??= Math.min(0, inAll(shortestContext));
    return [hostBytes + inAll(size) - base];
  };
  checkStatedCache(settings, cells, left, room);
}

/** Moving layers to the CPU frees nothing of a shared pool, so what does not fit in it is refused. */
function checkInPool(settings: EngineSettings, least: number, spare: Measure, pool: number): void {
  const cells = settings.cacheTokens === undefined ? least : Math.min(least, shortestContext);
  const [left = 0] = spare(cells);
  if (left < 0) {
    throw new SetupError(
      `The GPU shares the host's memory, of which this model may use ${gibibytes(pool)}, and with a cache of ${cells} tokens it needs ${gibibytes(pool - left)}. Use --quantization, lower --max-model-len, or pass --device cpu, which reads weights from disk as they are needed.`,
    );
  }
  checkStatedCache(settings, least, spare, pool);
}

/** `check` is given the model before its cache takes the GPU's memory, and may throw. */
export function placeOnGpus(
  settings: EngineSettings,
  machine: Machine,
  tuning: Tuning = gpuTuning,
  check?: (model: Model) => void,
): Placed {
  const budgets = machine.gpus.map((gpu) => usableBytes(gpu, settings) - reservedOn(gpu, machine));
  const pool = sharedPool(machine, settings);
  const open = (model: Model, cells: number, sequences: number | undefined): Context =>
    new Context(model, shapeFor(model, { ...settings, sequences }, tuning, cells));
  // A shared pool comes last, as if it were one more device.
  const measure = (dry: Model, cells: number, sequences: number | undefined): number[] => {
    const context = open(dry, cells, sequences);
    const spare = machine.gpus.map((gpu, index) => (budgets[index] ?? 0) - context.bytesOn(gpu));
    if (pool !== undefined) spare.push(pool - hostBytesOf(dry, context) - sharedBytes(machine, context));
    context.free();
    return spare;
  };
  const trying = <T>(placement: Placement, work: (dry: Model) => T): T => {
    const dry = loadWeights(settings, placement, { how: "dry" });
    try {
      return work(dry);
    } finally {
      dry.free();
    }
  };
  // Unless their number was given, sequences that each need a state give way before the context and the layers do.
  const isFlexible = (dry: Model): boolean => isStateful(dry) && settings.sequences === undefined;
  const fewest = (dry: Model): number | undefined => (isFlexible(dry) ? fewestSequences : settings.sequences);
  const size = (dry: Model, least: number, most: number): { cells?: number; sequences?: number } => {
    const cacheWith = (count?: number, upTo = most) => largestCache((cells) => measure(dry, cells, count), least, upTo);
    const context = Math.min(most, Math.max(least, roundCells(settings.contextLength ?? dry.trainedContext)));
    const sequences = isFlexible(dry)
      ? sequencesThatFit(tuning.statefulSequences, (count) => cacheWith(count, context) ?? 0)
      : settings.sequences;
    return { cells: cacheWith(sequences), sequences };
  };

  let placement = placementAt(0, 0, 0, machine);
  // A paged step gets its tokens last of all, so the GPU would stand idle while the host looked them up.
  if (tuning.lookup === "paged") {
    placement = {
      ...placement,
      gpuEmbeds: trying(placement, (dry) => machine.gpus.every((gpu) => dry.canEmbedOn(gpu))),
    };
  }
  const { layers, hasExperts, least, ...whole } = trying(placement, (dry) => {
    const { least, most } = cellRange(dry, settings, tuning);
    const hasExperts = Number(dry.metadata(`${dry.metadata("general.architecture")}.expert_count`)) > 0;
    const spare: Measure = (cells) => measure(dry, cells, fewest(dry));
    if (pool === undefined) checkBesideHost(settings, least, spare, budgets, machine.freeBytes);
    else checkInPool(settings, least, (cells) => spare(cells).slice(-1), pool);
    return { layers: dry.layers, hasExperts, least, ...size(dry, least, most) };
  });
  let { cells, sequences } = whole;
  let [shortfall, offload]: [string | undefined, number] = [undefined, 0];
  if (cells === undefined) {
    const expertLayers = hasExperts ? layers : 0;
    const at = (level: number): Placement => placementAt(level, layers, expertLayers, machine);
    const passes = (level: number): boolean => trying(at(level), (dry) => fits(measure(dry, least, fewest(dry))));
    const level = lowestLevel(settings.restores?.offload ?? expertLayers + layers, passes);
    const room = gibibytes(Math.max(0, ...budgets));
    if (level === undefined && settings.restores) {
      throw new SetupError(
        `The model no longer fits as it did: ${room} of GPU memory is free. See what else uses the GPU.`,
      );
    }
    if (level === undefined) {
      const flag = settings.cacheTokens === undefined ? "--max-model-len" : "--kv-cache-tokens";
      throw new SetupError(
        `Not even one layer fits in the ${room} of GPU memory that is free. Free some, raise --gpu-memory-utilization, lower ${flag}, or pass --device cpu.`,
      );
    }
    [placement, offload] = [at(level), level];
    ({ cells, sequences } = trying(placement, (dry) => size(dry, least, least)));
    const experts =
      level > 0 && hasExperts ? [`the experts of ${placement.cpuExperts.length} of ${layers} layers`] : [];
    const whole = level > expertLayers ? [`${level - expertLayers} of ${layers} layers`] : [];
    shortfall = `The model and a cache of ${least} tokens do not fit in ${room} of GPU memory: ${[...experts, ...whole].join(" and ")} stay on the CPU, which is slower`;
  }
  const model = loadWeights(settings, placement, { how: "mapped" });
  const fewerSequences =
    isFlexible(model) && sequences !== tuning.statefulSequences
      ? `Each sequence's state takes GPU memory, so ${sequences} run at once and not ${tuning.statefulSequences}. --max-num-seqs insists on more`
      : undefined;
  try {
    check?.(model);
    const context = open(model, cells ?? least, sequences);
    // libllama maps nothing beside an integrated GPU.
    const mappedBytes = pool === undefined ? weightBytes(settings) : 0;
    return { model, context, shortfall, offload, fewerSequences, mappedBytes };
  } catch (error) {
    model.free();
    throw error;
  }
}
