// Decides which of a repository's files a model needs, and downloads them.

import { SetupError } from "../../common/setup-error.ts";
import { otherTokenizerFiles, PROCESSOR_FILES, refuseMistralFormat } from "../checkpoint/files.ts";
import { encoderFiles } from "../checkpoint/modules.ts";
import { otherForm, Unsupported } from "../checkpoint/unsupported.ts";
import type { Log } from "../files/progress.ts";
import { chooseGguf, ggufModels, partsOf } from "../gguf/choose.ts";
import { chooseProjector } from "../gguf/choose-projector.ts";
import type { PrepareOptions, Source } from "../source.ts";
import { recordAbsent, SMALL_FILES } from "./absent-files.ts";
import { snapshotCheckpoint, snapshotGguf } from "./cached-source.ts";
import { download } from "./download.ts";
import type { Listing } from "./listing.ts";

export async function downloadSmallFiles(listing: Listing, log: Log): Promise<void> {
  const tokenizer = otherTokenizerFiles((file) => listing.files.has(file));
  const wanted = [...SMALL_FILES, ...PROCESSOR_FILES, ...tokenizer];
  await download(listing, wanted, { what: "the config and tokenizer", log });
  const more = encoderFiles(listing.folder, (file) => listing.files.has(file));
  if (more.length > 0) await download(listing, more, { what: "the vocabulary or dense layers", log });
  recordAbsent(
    listing,
    wanted.filter((file) => !listing.files.has(file)),
  );
}

/** The files of the GGUF model that is asked for, or undefined if the repository is a checkpoint. */
export function chooseFiles(
  { repository, files }: Listing,
  quant: string | undefined,
  textOnly: boolean,
): { parts: [string, ...string[]]; projector: string | undefined } | undefined {
  const paths = [...files.keys()];
  const isCheckpoint = files.has("config.json") && paths.some((path) => /^[^/]+\.safetensors$/.test(path));
  if (quant === undefined && isCheckpoint) return undefined;
  if (quant === undefined && ggufModels(paths).length === 0) {
    refuseMistralFormat((file) => files.has(file));
    const what = `${repository} has no config.json with safetensors weights, and no GGUF`;
    throw otherForm(repository, paths) ?? new Unsupported(what);
  }
  const parts = partsOf(chooseGguf(repository, paths, quant));
  const missing = parts.find((part) => !files.has(part));
  if (missing) throw new SetupError(`${repository} lacks ${missing}, a part of the model. Choose another QUANT.`);
  return { parts, projector: textOnly ? undefined : chooseProjector(paths, parts[0], true) };
}

/** Downloads a GGUF model, or a checkpoint's small files: enough to tell whether its weights are worth fetching. */
export async function remoteSource(
  listing: Listing,
  quant: string | undefined,
  { log, textOnly }: PrepareOptions,
): Promise<Source> {
  const { files } = listing;
  const gguf = chooseFiles(listing, quant, textOnly);
  if (gguf) {
    const { parts, projector } = gguf;
    const what = parts[0].replace("-00001-of-", "-*-of-") + (projector ? ` and ${projector}` : "");
    await download(listing, projector ? [...parts, projector] : parts, { what, log });
    return snapshotGguf(listing, parts[0], projector);
  }
  await downloadSmallFiles(listing, log);
  return snapshotCheckpoint(listing, {
    has: (file) => files.has(file),
    fetch(weights, later) {
      const bytes = weights.reduce((sum, file) => sum + (files.get(file)?.size ?? 0), 0);
      return download(listing, weights, { what: "the weights", later: later(bytes), log });
    },
  });
}
