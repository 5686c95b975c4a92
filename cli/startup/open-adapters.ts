// Decides which model each LoRA adapter belongs to, converts them, and sizes the memory that they may take.

import { SetupError } from "../../common/setup-error.ts";
import {
  type AdapterOptions,
  type AdapterRequest,
  type HeldAdapter,
  MOST_ADAPTERS,
} from "../../engine/frontend/adapters.ts";
import { temporaryFolder, UnnamedFile } from "../../engine/inputs/sound/unnamed-file.ts";
import { HIGHEST_RANK } from "../../models/adapters/faults.ts";
import { convertOnThread } from "../../models/adapters/thread.ts";
import { explainDiskError } from "../../models/files/disk.ts";
import { describeGguf } from "../../models/gguf/describe.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { log } from "../log.ts";
import type { ModelPlan } from "./model-plan.ts";

export interface OpenedAdapters extends Omit<AdapterOptions, "client"> {
  readonly roomBytes: number;
  readonly first: readonly (readonly [AdapterRequest, HeldAdapter])[];
}

interface Fetched {
  readonly plan: ModelPlan;
  readonly file: ModelFile;
}

const usual = { slots: 2, rank: 64 };

export const updatesAdapters = (): boolean =>
  /^\s*(1|true)\s*$/i.test(process.env.VLLM_ALLOW_RUNTIME_LORA_UPDATING ?? "");

const generates = ({ file }: Fetched): boolean => !file.pooling && !file.speech;

/** Before anything is downloaded. */
export function checkAdapterNames(plans: readonly ModelPlan[]): void {
  const requests = [...new Set(plans.flatMap(({ values }) => values["lora-modules"] ?? []))];
  if (requests.length > MOST_ADAPTERS) throw new SetupError(`--lora-modules takes up to ${MOST_ADAPTERS} adapters.`);
  const names = [...plans.flatMap((plan) => plan.names), ...requests.map(({ name }) => name)];
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice !== undefined)
    throw new SetupError(`--lora-modules uses the name ${twice}, which is taken. Choose another.`);
}

/** A list that was given for all models is shared out: to the model that an entry names, or else the first. */
function ownerOf(request: AdapterRequest, all: readonly Fetched[]): Fetched {
  const able = all.filter((each) => generates(each) && each.plan.values["lora-modules"]?.includes(request));
  const owner = able.find(({ plan }) => [plan.source, ...plan.names].includes(request.base ?? "")) ?? able[0];
  if (owner !== undefined) return owner;
  throw new SetupError(`--lora-modules ${request.name} needs a model that generates text. Merge it into its model.`);
}

/** The size of an adapter on every matrix of the layers. Experts are many, so they count only if a rank is given. */
function bytesAtRank(path: string, rank: number | undefined): number {
  const matrices = describeGguf(path).tensors.filter(
    ({ name, shape }) => name.startsWith("blk.") && (shape.length === 2 || (shape.length === 3 && rank !== undefined)),
  );
  const sides = matrices.map(({ shape }) => (shape.at(-3) ?? 1) * ((shape.at(-2) ?? 0) + (shape.at(-1) ?? 0)));
  return 2 * 4 * Math.ceil((rank ?? usual.rank) / 4) * sides.reduce((sum, side) => sum + side, 0);
}

/** `all` is in the order of the command line. Undefined if the model takes no adapters. */
export async function openAdapters(own: Fetched, all: readonly Fetched[]): Promise<OpenedAdapters | undefined> {
  const { source, names, values } = own.plan;
  const requests = (values["lora-modules"] ?? []).filter((request) => ownerOf(request, all) === own);
  if (requests.length > 0 && values["enable-lora"] === false) {
    throw new SetupError("--lora-modules cannot be served with --no-enable-lora. Leave one of them out.");
  }
  const updates = updatesAdapters() && generates(own) && (values["enable-lora"] || requests.length > 0);
  const idle = (why: string, ...flags: (keyof typeof values)[]): void => {
    for (const flag of flags) if (values[flag]) log(`Warning: --${flag} has no effect on ${source}${why}`);
  };
  idle("", "max-cpu-loras");
  if (!updates) idle(" without --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1", "max-loras");
  if (!updates && requests.length === 0) {
    idle(", which has no adapters and can load none", "enable-lora", "max-lora-rank");
    return undefined;
  }

  const { revision, "hf-overrides": overrides = {}, "hf-token": token, "download-dir": cache } = values;
  const base = { source, names, revision, overrides, path: own.file.path };
  const highestRank = values["max-lora-rank"] ?? HIGHEST_RANK;
  const convert = async ({ path, base: trainedOn }: AdapterRequest, mostBytes: number): Promise<HeldAdapter> => {
    let file: UnnamedFile | undefined;
    try {
      file = new UnnamedFile(temporaryFolder());
      const order = { path, trainedOn, base, highestRank, mostBytes, hub: { token, cache }, target: file.path };
      return { path: file.path, bytes: await convertOnThread(order, log), close: file.close.bind(file) };
    } catch (error) {
      file?.close();
      throw explainDiskError(error);
    }
  };
  const first: [AdapterRequest, HeldAdapter][] = [];
  for (const request of requests) first.push([request, await convert(request, Number.POSITIVE_INFINITY)]);
  const spare = updates ? Math.min(MOST_ADAPTERS, values["max-loras"] ?? usual.slots) : 0;
  const spareBytes = spare && spare * bytesAtRank(base.path, values["max-lora-rank"]);
  const roomBytes = first.reduce((sum, [, { bytes }]) => sum + bytes, spareBytes);
  log(`LoRA adapters may take ${Math.ceil(roomBytes / 2 ** 20)} MiB of memory`);
  return { first, roomBytes, slots: first.length + spare, convert: (request) => convert(request, roomBytes) };
}
