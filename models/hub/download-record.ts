// Records which blobs in the Hugging Face cache Plumbline downloaded.
// The Hugging Face cache is shared with other programs. So that `rm` can leave their files alone, each blob that
// Plumbline fetches is noted as downloads/models--OWNER--NAME/HASH, a file that holds the path of the cache it went to.

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "../../ffi/cache-folder.ts";
import { namesIn } from "../files/disk.ts";
import { readText } from "../files/json-fields.ts";
import { hubCache } from "./environment.ts";
import { folderName, repositoryOf } from "./snapshot.ts";

function recordFolder(repository: string): string {
  return join(cacheFolder(), "downloads", folderName(repository));
}

export function recordDownload(repository: string, blob: string): void {
  mkdirSync(recordFolder(repository), { recursive: true });
  writeFileSync(join(recordFolder(repository), blob), hubCache());
}

export function forgetDownload(repository: string, blob: string): void {
  rmSync(join(recordFolder(repository), blob), { force: true });
}

export function downloadedBlobs(repository: string): string[] {
  const folder = recordFolder(repository);
  return namesIn(folder).filter((blob) => readText(join(folder, blob)) === hubCache());
}

export function downloadedRepositories(): string[] {
  return namesIn(join(cacheFolder(), "downloads")).map(repositoryOf);
}
