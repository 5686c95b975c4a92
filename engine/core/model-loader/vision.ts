// Sets memory aside for a model's vision tower, and loads it. A tower that does not run leaves the model serving text.

import { statSync } from "node:fs";
import type { Model } from "../../../ffi/model.ts";
import type { Threads } from "../../../ffi/threads.ts";
import { Tower } from "../../../ffi/tower.ts";
import { readGgufHeader } from "../../../models/gguf/read.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import type { LoadedVision } from "../vision/image-encoder.ts";
import { TileEncoder } from "../vision/tile-encoder.ts";
import { type TowerSpec, towerSpec } from "../vision/tower-spec.ts";
import type { Machine } from "./machine.ts";
import { unlessBroken } from "./optional-part.ts";
import { weightPaths } from "./weights.ts";

export interface VisionPlan {
  readonly path: string;
  readonly spec: TowerSpec;
  readonly onGpu: boolean;
  readonly largestTile: number;
  readonly cacheBytes: number;
  readonly heldBytes: number;
  readonly hostBytes: number;
  readonly gpuBytes: number;
}

/** A tile, while it is encoded, may take this share of the memory. So may the cache of encoded images by default. */
const [tileShare, cacheShare] = [1 / 6, 1 / 16];
/** vLLM's default. */
const mostCacheBytes = 4 * 2 ** 30;
/** For a piece's activations. */
const graphBytes = { cpu: 32 * 2 ** 20, gpu: 384 * 2 ** 20 };
/** For one decoded picture. engine/inputs/images/image-file.ts lets none through that needs more. */
const pictureBytes = 384 * 2 ** 20;
const flopsPerThread = 12e9;

function measure(path: string, settings: EngineSettings, { gpus: [gpu], freeBytes }: Machine): VisionPlan | string {
  return unlessBroken(() => {
    const spec = towerSpec(readGgufHeader(path, (key) => key.startsWith("clip.")));
    const weights = statSync(path).size;
    const onGpu = gpu !== undefined && weights < gpu.freeBytes / 4;
    // For each token: its patches' states, queries, keys and values; its rows, made and held; its pixels, twice.
    const states = 13 * spec.width * spec.merge ** 2;
    const rows = 4 * spec.outputWidth * (1 + spec.innerOutputs.length);
    const onHost = 2 * rows + 6 * (spec.patch * spec.merge) ** 2 + (onGpu ? 0 : states);
    const fitting = tileShare * Math.min(freeBytes / onHost, onGpu ? gpu.freeBytes / states : Number.POSITIVE_INFINITY);
    const largestTile = Math.floor(Math.min(spec.mostTokens, Math.max(spec.usualTokens, fitting)));
    const cacheBytes = settings.vision?.cacheBytes ?? Math.min(mostCacheBytes, cacheShare * freeBytes);
    return {
      path,
      spec,
      onGpu,
      largestTile,
      cacheBytes,
      heldBytes: largestTile * rows,
      // A cache that was sized for a larger machine is not set aside whole, or it would leave nothing for the model.
      hostBytes:
        pictureBytes +
        largestTile * onHost +
        Math.min(cacheBytes, freeBytes / 4) +
        (onGpu ? 0 : weights + graphBytes.cpu),
      gpuBytes: onGpu ? weights + largestTile * states + graphBytes.gpu : 0,
    };
  });
}

/** Also gives the settings and the machine that are left for the language model. */
export function planVision(
  settings: EngineSettings,
  machine: Machine,
): { plan?: VisionPlan | string; settings: EngineSettings; machine: Machine } {
  const { vision, descriptors } = settings;
  const [path] = vision ? weightPaths({ path: vision.path, descriptors }) : [];
  const plan = path === undefined ? undefined : measure(path, settings, machine);
  if (typeof plan !== "object" || vision === undefined) return { plan, settings, machine };
  return {
    plan,
    settings: { ...settings, vision: { ...vision, wholeTokens: vision.bidirectional ? plan.largestTile : 0 } },
    machine: {
      ...machine,
      freeBytes: Math.max(0, machine.freeBytes - plan.hostBytes),
      reservedBytes: (machine.reservedBytes ?? 0) + plan.gpuBytes,
    },
  };
}

/** Encodes one token, which shows that the tower runs and suits the model, and packs its weights. */
export function loadVision(plan: VisionPlan, model: Model, machine: Machine, threads: Threads): LoadedVision | string {
  const { path, spec, onGpu, largestTile, cacheBytes, heldBytes } = plan;
  return unlessBroken(() => {
    const tower = new Tower(path, spec, onGpu ? machine.gpus[0] : undefined, threads, machine.cpuKernels.packs);
    try {
      const encoder = new TileEncoder(tower, spec, model.inputWidth, onGpu ? "gpu" : "cpu");
      const side = spec.patch * spec.merge;
      Array.from(encoder.encode({ bytes: new Uint8Array(3 * side * side), width: side, height: side }, () => 0));
      return {
        encoder,
        largestTile,
        cacheBytes,
        heldBytes,
        idleFlops: flopsPerThread * (onGpu ? 1000 : threads.count),
      };
    } catch (error) {
      tower.free();
      throw error;
    }
  });
}
