// The entry of this folder: turns a model's name into a GGUF file, downloading and converting it if need be.
// Every start comes through here, so the downloader and the converter are loaded only when there is work for them.

import type { JsonObject } from "../common/json.ts";
import { SetupError } from "../common/setup-error.ts";
import { readChatTemplate, readDefaults, readProcessorTemplate } from "./checkpoint/defaults.ts";
import { PROCESSOR_FILES } from "./checkpoint/files.ts";
import { withDeclared } from "./checkpoint/modules.ts";
import { explainDiskError } from "./files/disk.ts";
import { quantOf } from "./gguf/choose.ts";
import { describeGguf } from "./gguf/describe.ts";
import { readSpeech } from "./gguf/speech.ts";
import { isOwnDownload, unfetchedFiles } from "./hub/absent-files.ts";
import { cachedSource } from "./hub/cached-source.ts";
import { hubCache, isOffline, withHubSettings } from "./hub/environment.ts";
import { cachedSnapshot, recordRevision, type Snapshot } from "./hub/snapshot.ts";
import { localSource } from "./local-source.ts";
import type { ModelFile } from "./metadata/model-file.ts";
import { type ModelName, parseModelName, revisionOf } from "./model-name.ts";
import { withTokenizer } from "./other-tokenizer.ts";
import { conversionFor, storedConversion } from "./prepare-head.ts";
import { withWantedPooling } from "./prepare-pooling.ts";
import { checkpointVision, ggufVision, towerWork, wantsTower } from "./prepare-vision.ts";
import { methodWarning, parseQuantization } from "./quantization.ts";
import { ggufWarnings, recipeFor, wideFp8Notes } from "./recipe.ts";
import type { CheckpointSource, GgufSource, PrepareOptions, Source } from "./source.ts";
import { type Conversion, findConversion, type Recipe } from "./store/conversions.ts";

export interface ResolveOptions extends Pick<PrepareOptions, "tokenizer" | "pooling"> {
  /** A branch, tag or commit on the hub. */
  readonly revision?: string;
  /** Laid over config.json. */
  readonly hfOverrides?: JsonObject;
  readonly quantization?: string;
  /** In place of HF_TOKEN and HF_HUB_CACHE, for this model alone. */
  readonly token?: string | true;
  readonly cache?: string;
  /** Asks the hub for the revision's newest commit, even if an older one is cached. */
  readonly refresh?: boolean;
  /** Fetches and converts no vision tower, and leaves out one that is there. */
  readonly textOnly?: boolean;
  /** Keeps the checkpoint's MTP head, if it has one. That is another conversion. */
  readonly withHead?: boolean;
  log(line: string): void;
}

/** 0.1.0 stored this with each model that has a vision tower. */
const OUTDATED_NOTE = "This is a multimodal checkpoint. Only its text model is served.";

export function wantedBy(options: ResolveOptions): PrepareOptions {
  return {
    overrides: options.hfOverrides ?? {},
    quantization: parseQuantization(options.quantization),
    textOnly: options.textOnly ?? false,
    withHead: options.withHead,
    tokenizer: options.tokenizer,
    pooling: options.pooling,
    needsTower: options.refresh ?? false,
    log: (line) => options.log(line),
  };
}

/** Finds, downloads and converts a model, as far as each is needed. */
export async function resolveModel(name: string, options: ResolveOptions): Promise<ModelFile> {
  const wanted = wantedBy(options);
  try {
    const model = parseModelName(name);
    return await withHubSettings({ token: options.token, cache: options.cache, log: wanted.log }, () => {
      if (model.kind === "hub") return resolveFromHub(model, options, wanted);
      if (options.revision) wanted.log("--revision has no effect on a local model.");
      return prepare(localSource(model.path, model.quant), wanted);
    });
  } catch (error) {
    throw explainDiskError(error);
  }
}

async function resolveFromHub(
  { repository, quant }: ModelName & { kind: "hub" },
  options: ResolveOptions,
  wanted: PrepareOptions,
): Promise<ModelFile> {
  const revision = revisionOf(options.revision);
  const snapshot = options.refresh && !isOffline() ? undefined : cachedSnapshot(repository, revision);
  const isConverted = (source: Source): boolean => storedConversion(recipeFor(source, wanted)) !== undefined;
  const cached = snapshot && cachedSource(snapshot, quant, isConverted);
  if (cached) {
    const isWhole = cached.kind === "gguf" || hasSmallFiles(snapshot, cached, isConverted(cached), wanted);
    return isWhole ? prepare(cached, wanted) : completeAndPrepare(snapshot, cached, wanted);
  }
  if (isOffline()) {
    throw new SetupError(
      `${repository}${quant ? `:${quant}` : ""} at revision ${revision} is not complete in ${hubCache()}, ` +
        "and HF_HUB_OFFLINE forbids a download. Unset it, or run `plumbline pull` where there is a network.",
    );
  }
  const [{ listRepository }, { remoteSource }] = await downloader();
  const listing = await listRepository(repository, revision);
  const model = await prepare(await remoteSource(listing, quant, wanted), wanted);
  // Last, so that an update that fails leaves the revision pointing at the commit that works.
  recordRevision(listing, revision);
  return model;
}

/** A model that is converted already never waits on the hub for the files of its vision tower. */
function hasSmallFiles(
  snapshot: Snapshot,
  source: CheckpointSource,
  isConverted: boolean,
  wanted: PrepareOptions,
): boolean {
  if (isConverted) return unfetchedFiles(snapshot).length === 0 || isOwnDownload(snapshot);
  const forImages = wantsTower(source, wanted) ? unfetchedFiles(snapshot, PROCESSOR_FILES) : [];
  return unfetchedFiles(snapshot).length + forImages.length === 0;
}

/** Another program may have left out small files. If the hub cannot supply them, the model is served as it is. */
async function completeAndPrepare(snapshot: Snapshot, source: Source, wanted: PrepareOptions): Promise<ModelFile> {
  const { repository, commit } = snapshot;
  let obstacle = "HF_HUB_OFFLINE is set.";
  try {
    if (!isOffline()) {
      const [{ listRepository }, { downloadSmallFiles }] = await downloader();
      // One try, so that a machine with no network still starts soon.
      await downloadSmallFiles(
        await withHubSettings({ triesOnce: true }, () => listRepository(repository, commit)),
        wanted.log,
      );
    }
  } catch (error) {
    const explained = explainDiskError(error);
    if (!(explained instanceof SetupError)) throw error;
    obstacle = explained.message;
  }
  const model = await prepare(source, wanted);
  const matters = (file: string): boolean =>
    file === "generation_config.json" || (file === "chat_template.jinja" && model.chatTemplate === undefined);
  const missed = model.pooling ? [] : unfetchedFiles(snapshot).filter(matters);
  if (missed.length > 0) {
    wanted.log(
      `Warning: the cached ${repository} has no ${missed.join(" or ")}, and the hub may have, so end tokens, sampling ` +
        `defaults or the chat template may be missing. \`plumbline pull\` completes it. ${obstacle}`,
    );
  }
  return model;
}

function downloader() {
  return Promise.all([import("./hub/listing.ts"), import("./hub/remote-source.ts")]);
}

async function prepare(published: Source, wanted: PrepareOptions): Promise<ModelFile> {
  const source = await withTokenizer(published, wanted);
  const model = await (source.kind === "gguf" ? prepareGguf(source, wanted) : prepareCheckpoint(source, wanted));
  return withWantedPooling(model, source, wanted);
}

async function prepareCheckpoint(source: CheckpointSource, wanted: PrepareOptions): Promise<ModelFile> {
  const conversion = await conversionFor(source, recipeFor(source, wanted), wanted, convertCheckpoint);
  const { path, method, pools, hears } = conversion;
  const notes = conversion.notes.filter((note) => note !== OUTDATED_NOTE);
  notes.push(...wideFp8Notes(source, wanted, conversion), ...methodWarning(wanted.quantization, method));
  for (const note of notes) wanted.log(note);
  const own = readDefaults(source.folder, wanted.log);
  const theirs = source.tokenizer && readChatTemplate(source.tokenizer.folder);
  const model = { path, ...own, chatTemplate: theirs ?? own.chatTemplate };
  const pooling = pools ? describeGguf(path).model.pooling : undefined;
  if (pooling) return { ...model, pooling: withDeclared(pooling, source.folder, wanted.overrides) };
  if (hears) return { ...model, speech: readSpeech(path, describeGguf(path), source.folder) };
  const vision = await checkpointVision(source, conversion, wanted);
  if (!vision && model.chatTemplate !== undefined) return model;
  return { ...model, chatTemplate: theirs ?? readProcessorTemplate(source.folder), ...(vision && { vision }) };
}

async function convertCheckpoint(
  source: CheckpointSource,
  recipe: Recipe,
  wanted: PrepareOptions,
): Promise<Conversion> {
  const converter = await import("./convert/make-model.ts");
  const tower = wantsTower(source, wanted) ? await towerWork(source, wanted) : undefined;
  const towerFiles = typeof tower === "object" ? tower.files : [];
  return converter.convertCheckpoint(source, recipe, towerFiles, wanted.log);
}

async function prepareGguf(source: GgufSource, wanted: PrepareOptions): Promise<ModelFile> {
  const { model: text, metadata, packedType } = describeGguf(source.path);
  const vision = text.pooling ? undefined : ggufVision(source, metadata, wanted);
  const model = { ...text, ...(vision && { vision }) };
  for (const warning of ggufWarnings(source, wanted)) wanted.log(warning);
  const { type } = wanted.quantization;
  if (!type || (packedType && quantOf(source.path).toLowerCase() === type)) return model;
  const recipe = recipeFor(source, { ...wanted, overrides: {} });
  const { path } =
    findConversion(recipe) ??
    (await (await import("./convert/make-model.ts")).quantizeGguf(source, recipe, type, wanted.log));
  return { ...model, path };
}
