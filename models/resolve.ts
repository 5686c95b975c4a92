// Every start comes through here, so the downloader and the converter are loaded only when there is work for them.

import type { JsonObject } from "../common/json.ts";
import { SetupError } from "../common/setup-error.ts";
import { readDefaults } from "./checkpoint/defaults.ts";
import { explainDiskError } from "./files/disk.ts";
import { quantOf } from "./gguf/choose.ts";
import { describeGguf } from "./gguf/describe.ts";
import { cachedSource } from "./hub/cached-source.ts";
import { hubCache, isOffline } from "./hub/environment.ts";
import { cachedSnapshot, recordRevision } from "./hub/snapshot.ts";
import { localSource } from "./local-source.ts";
import type { ModelFile } from "./metadata/model-file.ts";
import { type ModelName, parseModelName } from "./model-name.ts";
import { methodWarning, parseQuantization } from "./quantization.ts";
import type { CheckpointSource, GgufSource, Order, Source } from "./source.ts";
import { findConversion, type Recipe } from "./store/conversions.ts";

export interface ResolveOptions {
  /** A branch, tag or commit on the hub. */
  readonly revision?: string;
  /** Laid over config.json. */
  readonly hfOverrides?: JsonObject;
  readonly quantization?: string;
  /** Asks the hub for the revision's newest commit, even if an older one is cached. */
  readonly refresh?: boolean;
  log(line: string): void;
}

/** Finds, downloads and converts a model, as far as each is needed. */
export async function resolveModel(name: string, options: ResolveOptions): Promise<ModelFile> {
  const order: Order = {
    overrides: options.hfOverrides ?? {},
    quantization: parseQuantization(options.quantization),
    log: (line) => options.log(line),
  };
  try {
    const model = parseModelName(name);
    if (model.kind === "hub") return await resolveFromHub(model, options, order);
    if (options.revision) order.log("--revision has no effect on a local model.");
    return await prepare(localSource(model.path, model.quant), order);
  } catch (error) {
    throw explainDiskError(error);
  }
}

async function resolveFromHub(
  { repository, quant }: ModelName & { kind: "hub" },
  options: ResolveOptions,
  order: Order,
): Promise<ModelFile> {
  const revision = options.revision?.trim() || "main";
  if (!/^\w[^\s\\]*$/.test(revision) || revision.includes("..")) {
    throw new SetupError(`--revision is ${JSON.stringify(revision)}, and must be a branch, a tag or a commit.`);
  }
  const snapshot = options.refresh && !isOffline() ? undefined : cachedSnapshot(repository, revision);
  const cached = snapshot && cachedSource(snapshot, quant, (source) => !!findConversion(recipeFor(source, order)));
  if (cached) return prepare(cached, order);
  if (isOffline()) {
    throw new SetupError(
      `${repository}${quant ? `:${quant}` : ""} at revision ${revision} is not complete in ${hubCache()}, ` +
        "and HF_HUB_OFFLINE forbids a download. Unset it, or run `plumbline pull` where there is a network.",
    );
  }
  const [{ listRepository }, { remoteSource }] = await Promise.all([
    import("./hub/listing.ts"),
    import("./hub/remote-source.ts"),
  ]);
  const listing = await listRepository(repository, revision);
  const model = await prepare(await remoteSource(listing, quant, order.log), order);
  // Last, so that an update that fails leaves the revision pointing at the commit that works.
  recordRevision(listing, revision);
  return model;
}

function recipeFor({ name, revision }: Source, { overrides, quantization }: Order): Recipe {
  return { source: name, revision, overrides, quantization: quantization.type };
}

function prepare(source: Source, order: Order): Promise<ModelFile> {
  return source.kind === "gguf" ? prepareGguf(source, order) : prepareCheckpoint(source, order);
}

async function prepareCheckpoint(source: CheckpointSource, order: Order): Promise<ModelFile> {
  const recipe = recipeFor(source, order);
  const { path, notes, method, pools } =
    findConversion(recipe) ??
    (await (await import("./convert/make-model.ts")).convertCheckpoint(source, recipe, order.log));
  for (const note of [...notes, ...methodWarning(order.quantization, method)]) order.log(note);
  return { path, ...readDefaults(source.folder), ...(pools && { pooling: describeGguf(path).model.pooling }) };
}

async function prepareGguf(source: GgufSource, order: Order): Promise<ModelFile> {
  const { model, packedType } = describeGguf(source.path);
  if (Object.keys(order.overrides).length > 0) order.log("--hf-overrides has no effect on a GGUF model.");
  for (const warning of methodWarning(order.quantization, "gguf")) order.log(warning);
  const { type } = order.quantization;
  if (!type || (packedType && quantOf(source.path).toLowerCase() === type)) return model;
  const recipe = recipeFor(source, { ...order, overrides: {} });
  const { path } =
    findConversion(recipe) ??
    (await (await import("./convert/make-model.ts")).quantizeGguf(source, recipe, type, order.log));
  return { ...model, path };
}
