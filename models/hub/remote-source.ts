// Decides which of a repository's files a model needs, and downloads them.

import { SetupError } from "../../common/setup-error.ts";
import { CONVERTED_FILES, DEFAULTS_FILES, weightFiles } from "../checkpoint/files.ts";
import { Unsupported } from "../checkpoint/unsupported.ts";
import type { Log } from "../files/progress.ts";
import { chooseGguf, ggufModels, partsOf } from "../gguf/choose.ts";
import type { Source } from "../source.ts";
import { snapshotCheckpoint, snapshotGguf } from "./cached-source.ts";
import { download } from "./download.ts";
import type { Listing } from "./listing.ts";

/** Downloads a GGUF model, or a checkpoint's small files: enough to tell whether its weights are worth fetching. */
export async function remoteSource(listing: Listing, quant: string | undefined, log: Log): Promise<Source> {
  const { repository, folder, files } = listing;
  const paths = [...files.keys()];
  const isCheckpoint = files.has("config.json") && paths.some((path) => /^[^/]+\.safetensors$/.test(path));
  if (quant !== undefined || (!isCheckpoint && ggufModels(paths).length > 0)) {
    const parts = partsOf(chooseGguf(repository, paths, quant));
    const missing = parts.find((part) => !files.has(part));
    if (missing) throw new SetupError(`${repository} lacks ${missing}, a part of the model. Choose another QUANT.`);
    await download(listing, parts, { what: parts[0].replace("-00001-of-", "-*-of-"), log });
    return snapshotGguf(listing, parts[0]);
  }
  if (!isCheckpoint) throw new Unsupported(`${repository} has no config.json with safetensors weights, and no GGUF`);
  await download(listing, [...CONVERTED_FILES, ...DEFAULTS_FILES], { what: "the config and tokenizer", log });
  return snapshotCheckpoint(listing, async (later) => {
    const weights = weightFiles(folder, (file) => files.has(file));
    const bytes = weights.reduce((sum, file) => sum + (files.get(file)?.size ?? 0), 0);
    await download(listing, weights, { what: "the weights", later: later(bytes), log });
    return weights;
  });
}
