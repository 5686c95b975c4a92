// The Hugging Face cache is shared with other programs. downloads/models--OWNER--NAME/ holds an empty file for each
// blob that Plumbline fetched, so that `rm` can leave the rest alone.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "../../../ffi/cache-folder.ts";
import { namesIn } from "../disk.ts";
import { folderName, repositoryOf } from "../hub/snapshot.ts";

export function ledgerFolder(repository: string): string {
  return join(cacheFolder(), "downloads", folderName(repository));
}

export function recordDownload(repository: string, blob: string): void {
  mkdirSync(ledgerFolder(repository), { recursive: true });
  writeFileSync(join(ledgerFolder(repository), blob), "");
}

export function downloadedBlobs(repository: string): string[] {
  return namesIn(ledgerFolder(repository));
}

export function downloadedRepositories(): string[] {
  return namesIn(join(cacheFolder(), "downloads")).map(repositoryOf);
}
