// Places a model's weights and KV cache on the CPU or the GPUs, offloading what does not fit.

import { SetupError } from "../../../common/setup-error.ts";
import { Context } from "../../../ffi/context.ts";
import { Model, type Placement } from "../../../ffi/model.ts";
import { NativeError } from "../../../ffi/native-error.ts";
import { ggufBytes } from "../../../models/gguf/size.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import { fits, largestCache, lowestLevel } from "./fit.ts";
import type { Machine } from "./machine.ts";
import { cellRange, shapeFor } from "./shape.ts";
import { storageOnCpu } from "./storage.ts";
import { cpuTuning, gpuTuning, type Tuning } from "./tuning.ts";

export interface Placed {
  readonly model: Model;
  readonly context: Context;
  /** Says what did not fit. On a GPU, that part runs on the CPU. */
  readonly shortfall?: string;
}

/** For CUDA's own pools and graphs, which libllama does not count. */
const gpuReserve = 768 * 2 ** 20;
/** The rest is for the swap space and for other programs. */
const hostShare = 0.7;

function gibibytes(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

export function loadOnCpu(path: string, machine: Machine): Pick<Placed, "model" | "shortfall"> {
  const bytes = ggufBytes(path);
  const storage = storageOnCpu(bytes, machine);
  const model = Model.load(path, { gpus: [], gpuLayers: 0, cpuExperts: [] }, storage);
  if (storage.fits) return { model };
  const shortfall = `Warning: the weights take ${gibibytes(bytes)}, and ${gibibytes(machine.freeBytes)} is free, so they stay mapped from their file, which is slower. --quantization makes them smaller`;
  return { model, shortfall };
}

/** Host pages are committed only on use, so memory needs are measured by creating real contexts. */
export function placeOnCpu(settings: EngineSettings, machine: Machine): Placed {
  const { freeBytes } = machine;
  const loaded = loadOnCpu(settings.path, machine);
  const { model } = loaded;
  const { least, most } = cellRange(model, settings, cpuTuning);
  let context: Context | undefined;
  const open = (cells: number): Context => {
    if (context?.shape.cells === cells) return context;
    context?.free();
    context = undefined;
    context = new Context(model, shapeFor(model, settings, cpuTuning, cells));
    return context;
  };
  const measure = (cells: number): number[] => {
    try {
      return [freeBytes * hostShare - open(cells).bytesOn(undefined)];
    } catch (error) {
      if (error instanceof NativeError && cells > least) return [Number.NEGATIVE_INFINITY];
      throw error;
    }
  };
  const cells = largestCache(measure, least, most);
  if (cells !== undefined) return { ...loaded, context: open(cells) };
  const needed = gibibytes(open(least).bytesOn(undefined));
  const shortfall = `Warning: the model and a full cache of ${least} tokens take ${needed}, and ${gibibytes(freeBytes)} is free. If memory runs short, lower --max-model-len or use --quantization`;
  return { model, context: open(least), shortfall: loaded.shortfall ?? shortfall };
}

/** Level 0 is all on the GPUs. The next levels move experts off, a layer at a time, and the last ones whole layers. */
function placementAt(level: number, layers: number, expertLayers: number, { gpus }: Machine): Placement {
  const moved = Math.min(level, expertLayers);
  // Evenly spaced, so that each of several GPUs is relieved alike.
  const cpuExperts = Array.from({ length: moved }, (_, index) => Math.floor((index * layers) / moved));
  return { gpus, cpuExperts, gpuLayers: level > moved ? layers + 1 - (level - moved) : -1 };
}

/** `check` is given the model before its cache takes the GPU's memory, and may throw. */
export function placeOnGpus(
  settings: EngineSettings,
  machine: Machine,
  tuning: Tuning = gpuTuning,
  check?: (model: Model) => void,
): Placed {
  const { path, gpuMemoryShare = 0.9 } = settings;
  const budgets = machine.gpus.map((gpu) => Math.min(gpu.freeBytes, gpu.totalBytes * gpuMemoryShare) - gpuReserve);
  const measure = (dry: Model, cells: number): number[] => {
    const context = new Context(dry, shapeFor(dry, settings, tuning, cells));
    const spare = machine.gpus.map((gpu, index) => (budgets[index] ?? 0) - context.bytesOn(gpu));
    context.free();
    return spare;
  };
  const trying = <T>(placement: Placement, work: (dry: Model) => T): T => {
    const dry = Model.load(path, placement, { how: "dry" });
    try {
      return work(dry);
    } finally {
      dry.free();
    }
  };

  let placement = placementAt(0, 0, 0, machine);
  // A paged step gets its tokens last of all, so the GPU would stand idle while the host looked them up.
  if (tuning.lookup === "paged") {
    placement = {
      ...placement,
      gpuEmbeds: trying(placement, (dry) => machine.gpus.every((gpu) => dry.canEmbedOn(gpu))),
    };
  }
  const { layers, hasExperts, least, fitting } = trying(placement, (dry) => {
    const { least, most } = cellRange(dry, settings, tuning);
    const hasExperts = Number(dry.metadata(`${dry.metadata("general.architecture")}.expert_count`)) > 0;
    return {
      layers: dry.layers,
      hasExperts,
      least,
      fitting: largestCache((cells) => measure(dry, cells), least, most),
    };
  });
  let shortfall: string | undefined;
  if (fitting === undefined) {
    const expertLayers = hasExperts ? layers : 0;
    const at = (level: number): Placement => placementAt(level, layers, expertLayers, machine);
    const level = lowestLevel(expertLayers + layers, (level) => trying(at(level), (dry) => fits(measure(dry, least))));
    const room = gibibytes(Math.max(0, ...budgets));
    if (level === undefined) {
      throw new SetupError(
        `Not even one layer fits in the ${room} of GPU memory that is free. Free some, raise --gpu-memory-utilization, lower --max-model-len, or pass --device cpu.`,
      );
    }
    placement = at(level);
    const experts =
      level > 0 && hasExperts ? [`the experts of ${placement.cpuExperts.length} of ${layers} layers`] : [];
    const whole = level > expertLayers ? [`${level - expertLayers} of ${layers} layers`] : [];
    shortfall = `The model and a cache of ${least} tokens do not fit in ${room} of GPU memory: ${[...experts, ...whole].join(" and ")} stay on the CPU, which is slower`;
  }
  const model = Model.load(path, placement, { how: "mapped" });
  try {
    check?.(model);
    return { model, context: new Context(model, shapeFor(model, settings, tuning, fitting ?? least)), shortfall };
  } catch (error) {
    model.free();
    throw error;
  }
}
