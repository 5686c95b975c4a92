// Finds an adapter's folder or GGUF file, on disk or on the hub, and the config.json of the model that it is for.

import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { filesUnder } from "../files/disk.ts";
import type { Log } from "../files/progress.ts";
import { chooseGguf, ggufModels } from "../gguf/choose.ts";
import { download } from "../hub/download.ts";
import { isOffline } from "../hub/environment.ts";
import { listRepository } from "../hub/listing.ts";
import { cachedSnapshot, recordRevision } from "../hub/snapshot.ts";
import { parseModelName } from "../model-name.ts";
import { AdapterFault, NoAdapter } from "./faults.ts";
import { ADDED_TOKENS, PEFT_CONFIG, PEFT_WEIGHTS, PICKLE, readPeftConfig } from "./peft-config.ts";

/** The file of weights among `files`, if they are an adapter's. */
function weightsAmong(place: string, files: readonly string[], quant: string | undefined): string | undefined {
  if (quant === undefined && files.includes(PEFT_CONFIG) && files.includes(PEFT_WEIGHTS)) return PEFT_WEIGHTS;
  return ggufModels(files).length > 0 ? chooseGguf(place, files, quant) : undefined;
}

function absent(place: string, files: readonly string[]): Error {
  if (files.includes(PICKLE)) {
    return new AdapterFault(`its weights are a pickle (${PICKLE})`, "Load it with PEFT, and save it as safetensors.");
  }
  return new NoAdapter(`No adapter found for ${place}: it needs ${PEFT_CONFIG} and ${PEFT_WEIGHTS}, or a .gguf file.`);
}

const filesIn = (folder: string): string[] => (existsSync(folder) ? filesUnder(folder, 0) : []);

/** Gives the path of its weights: a GGUF file, or the safetensors in a PEFT folder. */
export async function findAdapter(typed: string, mostBytes: number, log: Log): Promise<string> {
  const name = parseModelName(typed);
  if (name.kind === "local") {
    const isFile = statSync(name.path, { throwIfNoEntry: false })?.isFile();
    if (isFile && !/\.(safetensors|json|bin)$/.test(name.path)) return name.path;
    const folder = isFile ? dirname(name.path) : name.path;
    const weights = weightsAmong(folder, filesIn(folder), name.quant);
    if (weights === undefined) throw absent(folder, filesIn(folder));
    return join(folder, weights);
  }
  const { repository, quant } = name;
  const folder = cachedSnapshot(repository, "main")?.folder;
  const cached = folder && weightsAmong(repository, filesIn(folder), quant);
  if (folder && cached) return join(folder, cached);
  if (isOffline()) throw new NoAdapter(`No adapter found for ${typed} on disk, and HF_HUB_OFFLINE forbids a download.`);
  const listing = await listRepository(repository, "main");
  const files = [...listing.files.keys()];
  const weights = weightsAmong(repository, files, quant);
  if (weights === undefined) throw absent(repository, files);
  if (weights === PEFT_WEIGHTS) {
    await download(listing, [PEFT_CONFIG, ADDED_TOKENS], { what: "the adapter's config", log });
    readPeftConfig(listing.folder);
  }
  // F32 halves as it is converted, and PEFT may have saved the embeddings too.
  if ((listing.files.get(weights)?.size ?? 0) > 16 * mostBytes) {
    throw new AdapterFault(`its ${weights} is far larger than the room for adapters`, "Name it in --lora-modules.");
  }
  await download(listing, [weights], { what: "the adapter", log });
  recordRevision(listing, "main");
  return join(listing.folder, weights);
}

/** The folder with a checkpoint's config.json, if that is on disk. */
export function configOnDisk(typed: string, revision = "main"): string | undefined {
  const name = parseModelName(typed);
  const folder = name.kind === "local" ? name.path : cachedSnapshot(name.repository, revision.trim())?.folder;
  return folder !== undefined && existsSync(join(folder, "config.json")) ? folder : undefined;
}

export async function fetchConfig(typed: string, log: Log): Promise<string | undefined> {
  const name = parseModelName(typed);
  if (name.kind === "local" || isOffline()) return undefined;
  const listing = await listRepository(name.repository, "main");
  if (!listing.files.has("config.json")) return undefined;
  await download(listing, ["config.json"], { what: `the config of ${name.repository}`, log });
  if (cachedSnapshot(name.repository, "main") === undefined) recordRevision(listing, "main");
  return listing.folder;
}
