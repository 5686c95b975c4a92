// Checks a LoRA adapter, PEFT's or llama.cpp's, against its model, and converts it into the file that the engine reads.

import { basename, dirname } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { openShards, type Shard } from "../convert/weights/safetensors.ts";
import { explainDiskError } from "../files/disk.ts";
import type { Log } from "../files/progress.ts";
import { describeGguf, type GgufModel } from "../gguf/describe.ts";
import { tensorBytes } from "../gguf/format.ts";
import { type GgufTensor, writeGguf } from "../gguf/write.ts";
import { withHubSettings } from "../hub/environment.ts";
import { describeBase, isOtherModel, layoutOf } from "./describe-base.ts";
import { AdapterFault, HIGHEST_RANK } from "./faults.ts";
import { findAdapter } from "./find-adapter.ts";
import { readGgufPairs } from "./gguf-adapter.ts";
import type { AdapterOrder } from "./order.ts";
import { EMBEDDINGS, HEAD, type Pair, tensorsOf } from "./pair.ts";
import { PEFT_WEIGHTS, readPeftConfig, refuseAddedTokens } from "./peft-config.ts";
import { readModules } from "./peft-modules.ts";
import { placeModules } from "./trace.ts";

const OTHER_MODEL = "Check that it was trained on this model.";

async function readPeftPairs(shard: Shard, order: AdapterOrder, served: GgufModel, log: Log): Promise<Pair[]> {
  const { base, path } = order;
  const folder = dirname(shard.path);
  const config = readPeftConfig(folder);
  const { metadata, tensors } = served;
  refuseAddedTokens(folder, tensors.find(({ name }) => name === EMBEDDINGS)?.shape[0] ?? 0);
  const experts = Number(metadata.get(`${metadata.get("general.architecture")}.expert_count`) ?? 0);
  const modules = readModules(shard, config, experts, log);
  if (config.trainedOn && isOtherModel(base, config.trainedOn)) {
    log(`Warning: the adapter ${path} was trained on ${JSON.stringify(config.trainedOn)}, not ${base.source}`);
  }
  const trainedOn = [order.trainedOn, config.trainedOn].filter((name) => name !== undefined);
  const model = await describeBase(base, served.metadata, trainedOn, log);
  try {
    return placeModules(model, modules, layoutOf(served));
  } catch (error) {
    throw error instanceof SetupError ? new AdapterFault("its matrices do not fit the model's", OTHER_MODEL) : error;
  }
}

function fitToModel(pairs: readonly Pair[], { tensors, metadata }: GgufModel, highestRank: number): GgufTensor[] {
  const shapes = new Map(tensors.map(({ name, shape }) => [name, shape]));
  const scalesLate = /^(glm4|jais2)/.test(String(metadata.get("general.architecture")));
  return pairs.flatMap((pair) => {
    const { name, changes } = pair;
    const shape = shapes.get(name) ?? (name === HEAD ? shapes.get(EMBEDDINGS) : undefined);
    if (shape === undefined) throw new AdapterFault(`it changes ${name}, which the model does not have`, OTHER_MODEL);
    // There libllama would apply NVFP4's outer scale to the adapter's part as well.
    if (shapes.has(name.replace(/weight$/, "scale")) && (scalesLate || /\.ffn_(up|gate|down)(_shexp)?\./.test(name))) {
      throw new AdapterFault(`it changes ${name}, which takes no adapter in NVFP4`, "Serve the model's BF16 release.");
    }
    for (const { rows, columns, rank } of changes.filter((change) => change !== undefined)) {
      if (`${[changes.length, rows, columns]}` !== `${[1, 1, ...shape].slice(-3)}`) {
        throw new AdapterFault(`it makes ${name} [${rows},${columns}], and the model's is [${shape}]`, OTHER_MODEL);
      }
      if (rank <= highestRank) continue;
      const advice = rank <= HIGHEST_RANK ? "Raise --max-lora-rank." : undefined;
      throw new AdapterFault(`its rank of ${rank} is above the limit of ${highestRank}`, advice);
    }
    return tensorsOf(pair, shape);
  });
}

async function convert(order: AdapterOrder, log: Log): Promise<number> {
  const weights = await findAdapter(order.path, order.mostBytes, log);
  const served = describeGguf(order.base.path);
  const architecture = String(served.metadata.get("general.architecture"));
  using shards = openShards(dirname(weights), [basename(weights)]);
  const shard = shards[0] as Shard;
  const pairs =
    basename(weights) === PEFT_WEIGHTS
      ? await readPeftPairs(shard, order, served, log)
      : readGgufPairs(shard, architecture);
  if (pairs.length === 0) throw new AdapterFault("it has no tensors", "Convert it again.");
  const tensors = fitToModel(pairs, served, order.highestRank);
  const bytes = tensors.reduce((sum, tensor) => sum + tensorBytes(tensor), 0);
  if (bytes > order.mostBytes) {
    const [needs, room] = [bytes, order.mostBytes].map((size) => (size / 2 ** 20).toFixed(1));
    const advice = "Raise --max-lora-rank or --max-loras, or name it in --lora-modules.";
    throw new AdapterFault(`it takes ${needs} MiB, and the room for adapters is ${room} MiB`, advice);
  }
  const metadata = { "general.architecture": architecture, "general.type": "adapter", "adapter.type": "lora" };
  await writeGguf(order.target, metadata, tensors);
  return bytes;
}

/** Gives the bytes of its matrices. Throws a SetupError for an adapter that cannot be served. */
export async function convertAdapter(order: AdapterOrder, log: Log): Promise<number> {
  try {
    return await withHubSettings({ ...order.hub, log }, () => convert(order, log));
  } catch (error) {
    const explained = explainDiskError(error);
    const isWorded = explained instanceof AdapterFault || (explained instanceof Error && "syscall" in explained);
    throw isWorded ? new SetupError(`The adapter ${order.path} cannot be served: ${explained.message}`) : explained;
  }
}
