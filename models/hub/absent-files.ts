// Tells a file that a repository lacks from one that was just never fetched into its snapshot.
// huggingface_hub records the first kind as an empty .no_exist/COMMIT/PATH, or lists all files in trees/COMMIT.json.

import { existsSync, lstatSync, mkdirSync, readlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { CONVERTED_FILES, DEFAULTS_FILES } from "../checkpoint/files.ts";
import { readJsonFields } from "../files/json-fields.ts";
import { downloadedBlobs } from "./download-record.ts";
import { repositoryFolder, type Snapshot } from "./snapshot.ts";

export const SMALL_FILES: readonly string[] = [...CONVERTED_FILES, ...DEFAULTS_FILES];

export function absencesFolder(repository: string): string {
  return join(repositoryFolder(repository), ".no_exist");
}

export function recordAbsent({ repository, commit }: Snapshot, files: readonly string[]): void {
  for (const file of files) {
    const mark = join(absencesFolder(repository), commit, file);
    if (existsSync(mark)) continue;
    mkdirSync(dirname(mark), { recursive: true });
    writeFileSync(mark, "");
  }
}

function savedListing({ repository, commit }: Snapshot): object | undefined {
  try {
    const tree = readJsonFields(join(repositoryFolder(repository), "trees", `${commit}.json`));
    return tree.get("format_version") === 1 ? tree.section("files").json : undefined;
  } catch (error) {
    if (error instanceof SetupError) return undefined;
    throw error;
  }
}

/** The files that are not in the snapshot, though the repository has them or may have. */
export function unfetchedFiles(snapshot: Snapshot, files: readonly string[] = SMALL_FILES): string[] {
  const { repository, commit, folder } = snapshot;
  const isKnown = (file: string): boolean =>
    existsSync(join(folder, file)) || existsSync(join(absencesFolder(repository), commit, file));
  const unknown = files.filter((file) => !isKnown(file));
  const listed = unknown.length > 0 ? savedListing(snapshot) : undefined;
  return listed ? unknown.filter((file) => Object.hasOwn(listed, file)) : unknown;
}

/** Plumbline fetches all the small files together, though 0.1.0 did not record which were absent. */
export function isOwnDownload({ repository, folder }: Snapshot): boolean {
  const config = join(folder, "config.json");
  return lstatSync(config).isSymbolicLink() && downloadedBlobs(repository).includes(basename(readlinkSync(config)));
}
