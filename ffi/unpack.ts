// Unpacks the executable's native libraries into the cache, each part when it is first used.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { cacheFolder } from "./cache-folder.ts";
import { type Embedded, embedded } from "./embedded.ts";
import { CachedLibraries } from "./library-cache.ts";
import { NativeError } from "./native-error.ts";
import { retireOthers } from "./old-libraries.ts";

/** The core libraries, or a GPU's back end. */
export type Part = "." | "cuda" | "vulkan";

function decompressed(source: string): Buffer {
  // Loaded here, so that a warm start does not pay for it.
  const { zstdDecompressSync } = createRequire(import.meta.url)("node:zlib") as typeof import("node:zlib");
  try {
    return zstdDecompressSync(readFileSync(source), { chunkSize: 2 ** 20 });
  } catch (error) {
    throw new NativeError(`The executable is damaged (${(error as Error).message}). Install it again.`);
  }
}

function fill(libraries: CachedLibraries, entries: readonly [path: string, source: string][]): void {
  using draft = libraries.draft();
  for (const [path, source] of entries) {
    writeFileSync(join(draft.path, basename(path)), decompressed(source), { mode: 0o500, flush: true });
  }
  draft.publish();
}

export function unpack({ digest, files }: Embedded, part: Part): string | undefined {
  const entries = Object.entries(files).filter(([path]) => dirname(path) === part);
  if (entries.length === 0) return undefined;
  try {
    const names = entries.map(([path]) => basename(path));
    const libraries = new CachedLibraries(part === "." ? digest : `${digest}-${part}`, names);
    // First, since that may make the room.
    if (part === ".") retireOthers(libraries.parent, digest);
    if (!libraries.isReady()) fill(libraries, entries);
    return libraries.path;
  } catch (error) {
    if (error instanceof NativeError) throw error;
    const { message } = error as Error;
    throw new NativeError(
      `Cannot unpack the native libraries into ${cacheFolder()} (${message}). Free some space there, or set PLUMBLINE_CACHE to another folder.`,
    );
  }
}

/** The folder with a part, if this build has it. Unpacks it on first use. */
export function libraryFolder(part: Part): string | undefined {
  if (embedded !== undefined) return unpack(embedded, part);
  const folder = join(fileURLToPath(new URL("../.build/lib", import.meta.url)), part);
  return existsSync(folder) ? folder : undefined;
}

/** Unpacks nothing. */
export function hasPart(part: Part): boolean {
  if (embedded === undefined) return libraryFolder(part) !== undefined;
  return Object.keys(embedded.files).some((path) => dirname(path) === part);
}
