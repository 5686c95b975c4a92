// Measures the memory that a model would take, on a copy that allocates nothing and reads no weights.

import { SetupError } from "../../common/setup-error.ts";
import { Context } from "../../ffi/context.ts";
import type { Model } from "../../ffi/model.ts";
import { NativeError } from "../../ffi/native-error.ts";
import type { Answer, Question } from "../protocol/estimate.ts";
import { engineBytes } from "../protocol/settings.ts";
import { largestCache, roundCells } from "./model-loader/fit.ts";
import { gpuReserve, sharedPool, usableBytes } from "./model-loader/gpu-memory.ts";
import { hostBytesOf, shortestContext, workBytes } from "./model-loader/host-memory.ts";
import { inspectMachine } from "./model-loader/machine.ts";
import { cellRange, shapeFor } from "./model-loader/shape.ts";
import { cpuTuning, gpuTuning } from "./model-loader/tuning.ts";
import { planVision } from "./model-loader/vision.ts";
import { weightBytes as fileBytes, loadWeights } from "./model-loader/weights.ts";

/** Even a dry cache has records for its cells, so a larger one is judged by how it grows up to this size. */
const mostMeasured = 2 ** 20;

function estimate({ settings: asked, weightBytes }: Question): Answer {
  const whole = inspectMachine(asked);
  const { settings, machine } = planVision(asked, whole);
  const { gpus } = whole;
  const onGpu = gpus.length > 0;
  const pool = sharedPool(whole, settings);
  // Where the GPU shares the host's memory, what is on either side counts.
  const countsHost = !onGpu || pool !== undefined;
  const onGpus = gpus.reduce((sum, gpu) => sum + usableBytes(gpu, settings), 0);
  const availableBytes = onGpu ? Math.min(onGpus, pool ?? onGpus) : whole.freeBytes;
  const towerBytes = (machine.reservedBytes ?? 0) + (countsHost ? whole.freeBytes - machine.freeBytes : 0);
  const reserve = gpus.length * gpuReserve;
  const known = { gpus: gpus.map(({ name }) => name), sharesMemory: pool !== undefined, availableBytes, towerBytes };
  const uncached = { ...known, otherBytes: reserve + (countsHost ? engineBytes + workBytes : 0) };
  if (settings.speech) return uncached;
  let model: Model;
  try {
    model = loadWeights(
      settings,
      { gpus, gpuLayers: onGpu ? -1 : 0, cpuExperts: [] },
      { how: "dry", ggmlRepacks: false },
    );
  } catch (error) {
    if (error instanceof NativeError)
      return { unloadable: error.message.replace(`Cannot load ${settings.path}: `, "") };
    throw error;
  }
  if (settings.pooling) return uncached;
  if (!model.generates) return { unloadable: "it does not generate text a token at a time" };

  const tuning = onGpu ? gpuTuning : cpuTuning;
  cellRange(model, settings, tuning);
  const measure = (cells: number): number => {
    const context = new Context(model, shapeFor(model, settings, tuning, cells));
    const onHost = countsHost ? hostBytesOf(model, context) : 0;
    const bytes = gpus.reduce((sum, gpu) => sum + context.bytesOn(gpu), reserve + onHost);
    context.free();
    return bytes - fileBytes(settings);
  };
  const sizes = new Map<number, number>();
  const otherBytesWith = (cells: number): number => {
    if (cells <= mostMeasured) return sizes.get(cells) ?? (sizes.set(cells, measure(cells)).get(cells) as number);
    const [half, all] = [otherBytesWith(mostMeasured / 2), otherBytesWith(mostMeasured)];
    return all + (2 * (all - half) * (cells - mostMeasured)) / mostMeasured;
  };
  const contextLength = settings.contextLength ?? model.trainedContext;
  const most = roundCells(contextLength);
  const spare = (cells: number): number[] => [availableBytes - weightBytes - towerBytes - otherBytesWith(cells)];
  const cells = largestCache(spare, Math.min(most, shortestContext), most);
  return {
    ...known,
    otherBytes: otherBytesWith(most),
    contextLength,
    longest: cells && Math.min(cells, contextLength),
  };
}

/** The entry of the process. libllama may abort on a file that it does not expect, so this is not the command's own. */
export function runEstimate(question: string): void {
  try {
    console.log(JSON.stringify(estimate(JSON.parse(question))));
  } catch (error) {
    if (!(error instanceof SetupError || error instanceof NativeError)) throw error;
    console.log(JSON.stringify({ fault: error.message }));
  }
}
