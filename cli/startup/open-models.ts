// Opens the models of a command line, and shares the machine's memory among them.

import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { ggufBytes } from "../../models/gguf/size.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { log } from "../log.ts";
import { fetchModel, warnings } from "./fetch-model.ts";
import { budgetOfFirst } from "./host-memory.ts";
import { MemoryLedger } from "./memory-ledger.ts";
import { gpuShares, type ModelPlan } from "./model-plan.ts";
import { checkAdapterNames, type OpenedAdapters, openAdapters } from "./open-adapters.ts";
import { openModel } from "./open-model.ts";

/** Fetches every model, and then loads them in turn. What one leaves of its part of memory goes to those after it. */
export async function openModels(plans: readonly ModelPlan[], ledger = new MemoryLedger()): Promise<ServedModel[]> {
  for (const warning of new Set(plans.flatMap(({ values }) => warnings(values)))) log(`Warning: ${warning}`);
  checkAdapterNames(plans);
  const fetched = [];
  for (const plan of plans) {
    const file = await fetchModel(plan);
    const paths = [file.path, file.vision?.path, file.speculation?.draft].filter((path) => path !== undefined);
    fetched.push({ plan, file, bytes: paths.reduce((sum, path) => sum + ggufBytes(path), 0) });
  }
  const adapters = new Map<ModelPlan, OpenedAdapters | undefined>();
  for (const each of fetched) {
    const opened = await openAdapters(each, fetched);
    adapters.set(each.plan, opened);
    each.bytes += opened?.roomBytes ?? 0;
  }
  // Encoders go first: they have no cache that would grow into whatever is free.
  const hasCache = ({ pooling, speech }: ModelFile): number => Number(pooling?.streams ?? !speech);
  fetched.sort((a, b) => hasCache(a.file) - hasCache(b.file) || b.bytes - a.bytes);
  const sizes = fetched.map(({ bytes }) => bytes);
  const shares = gpuShares(sizes);
  const models: ServedModel[] = [];
  for (const [turn, { plan, file }] of fetched.entries()) {
    if (plans.length > 1) log(`Loading ${plan.source}`);
    const own = adapters.get(plan);
    const allowance = {
      adapterBytes: own?.roomBytes,
      defaultGpuShare: shares[turn],
      hostMemoryBytes: budgetOfFirst(ledger.left, sizes.slice(turn)),
    };
    models[plans.indexOf(plan)] = await openModel({ plan, file, adapters: own, allowance, ledger });
  }
  return models;
}
