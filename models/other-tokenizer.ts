// Finds the tokenizer that `--tokenizer` names, for a checkpoint to be converted with in place of its own.

import { createHash } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { SetupError } from "../common/setup-error.ts";
import { otherTokenizerFiles } from "./checkpoint/files.ts";
import { usesWordList, WORD_LIST } from "./checkpoint/modules.ts";
import type { Log } from "./files/progress.ts";
import { unfetchedFiles } from "./hub/absent-files.ts";
import { hubCache, isOffline } from "./hub/environment.ts";
import { cachedSnapshot, recordRevision } from "./hub/snapshot.ts";
import { parseModelName, revisionOf } from "./model-name.ts";
import type { PrepareOptions, Source } from "./source.ts";

/** The files that hold a folder's vocabulary. There are none if it has no tokenizer that converts. */
function vocabularyFiles(folder: string): string[] {
  const has = (file: string): boolean => existsSync(join(folder, file));
  if (has("tokenizer.json")) return ["tokenizer.json"];
  return [...otherTokenizerFiles(has), ...(usesWordList(has) ? [WORD_LIST, "added_tokens.json"] : [])];
}

/** By content, so that a copy of the model's own tokenizer needs no second conversion. */
function keyOf(folder: string): string {
  const hash = createHash("sha256");
  for (const file of [...vocabularyFiles(folder), "tokenizer_config.json", "special_tokens_map.json"]) {
    if (existsSync(join(folder, file))) hash.update(file).update(readFileSync(join(folder, file)));
  }
  return hash.digest("hex").slice(0, 40);
}

async function fetchFolder(repository: string, revision: string, log: Log): Promise<string> {
  const cached = cachedSnapshot(repository, revision);
  const isUsable = cached && vocabularyFiles(cached.folder).length > 0;
  if (isUsable && (isOffline() || unfetchedFiles(cached).length === 0)) return cached.folder;
  if (isOffline()) {
    throw new SetupError(
      `The tokenizer of ${repository} is not in ${hubCache()}, and HF_HUB_OFFLINE forbids a download. Unset it, or give --tokenizer a folder.`,
    );
  }
  const [{ listRepository }, { downloadSmallFiles }] = await Promise.all([
    import("./hub/listing.ts"),
    import("./hub/remote-source.ts"),
  ]);
  // A cached revision stays at its commit, since the model of that repository may be served from it.
  const listing = await listRepository(repository, cached?.commit ?? revision);
  await downloadSmallFiles(listing, log);
  recordRevision(listing, revision);
  return listing.folder;
}

async function folderOf(source: Source, { tokenizer = {}, log }: PrepareOptions): Promise<string | undefined> {
  const place = parseModelName(tokenizer.name ?? source.name);
  if (place.kind === "hub") {
    if (place.repository === source.name && tokenizer.revision === undefined) return undefined;
    return await fetchFolder(place.repository, revisionOf(tokenizer.revision, "--tokenizer-revision"), log);
  }
  if (tokenizer.revision !== undefined) log("--tokenizer-revision has no effect on a local tokenizer.");
  if (place.path === source.name) return undefined;
  if (!existsSync(place.path))
    throw new SetupError(`--tokenizer names ${place.path}, which does not exist. Check the path.`);
  return statSync(place.path).isDirectory() ? place.path : dirname(place.path);
}

export async function withTokenizer(source: Source, wanted: PrepareOptions): Promise<Source> {
  const { name, revision } = wanted.tokenizer ?? {};
  if (name === undefined && revision === undefined) return source;
  if (source.kind === "gguf") {
    wanted.log(
      `Warning: --tokenizer${name === undefined ? "-revision" : ""} has no effect on a GGUF model, which holds its own. ` +
        "--chat-template replaces its template.",
    );
    return source;
  }
  const folder = await folderOf(source, wanted);
  if (folder === undefined) return source;
  if (vocabularyFiles(folder).length === 0) {
    throw new SetupError(
      `--tokenizer names ${name ?? source.name}, which has no tokenizer.json, tekken.json or tiktoken.model. ` +
        "Transformers' save_pretrained writes the first.",
    );
  }
  const key = keyOf(folder);
  return { ...source, tokenizer: { folder, key: key === keyOf(source.folder) ? undefined : key } };
}
