// Sets memory aside for LoRA adapters, before the KV cache takes what is free.

import { expectAdapters } from "../../../ffi/adapter.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import { type LoadedModel, loadModel } from "../model-loader/load.ts";
import type { Machine } from "../model-loader/machine.ts";

/** A graph with an adapter holds one more product at a time. */
const gpuWorkBytes = 128 * 2 ** 20;

export function loadBesideAdapters(settings: EngineSettings, machine: Machine): LoadedModel {
  const { adapterBytes } = settings;
  if (adapterBytes === undefined) return loadModel(settings, machine);
  expectAdapters();
  if (machine.gpus.length > 0) return loadModel(settings, { ...machine, reservedBytes: adapterBytes + gpuWorkBytes });
  const loaded = loadModel(settings, { ...machine, freeBytes: Math.max(0, machine.freeBytes - adapterBytes) });
  return { ...loaded, facts: { ...loaded.facts, hostBytes: loaded.facts.hostBytes + adapterBytes } };
}
