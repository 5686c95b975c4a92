// Unpacks the executable's native libraries into a private cache folder.

import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { cacheFolder } from "./cache-folder.ts";
import { type Embedded, embedded } from "./embedded.ts";
import { NativeError } from "./native-error.ts";

/** Code is loaded from here, so nobody else may be able to put any in. */
function isPrivate(stats: Stats | undefined): boolean {
  return stats !== undefined && (stats.uid === process.getuid?.() || stats.uid === 0) && (stats.mode & 0o022) === 0;
}

/**
 * Kubernetes' fsGroup opens all of a volume to its group at each mount. A folder of our own is closed again, though
 * what is in it is then in doubt. If it is another user's, we take one beside it.
 */
function privateParent(): { parent: string; wasOpen: boolean } {
  const usual = join(cacheFolder(), "lib");
  for (const parent of [usual, `${usual}-${process.getuid?.()}`]) {
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    if (isPrivate(statSync(parent))) return { parent, wasOpen: false };
    // Not through a link, which another user could point at any folder of ours.
    const own = lstatSync(parent);
    if (own.isDirectory() && own.uid === process.getuid?.()) chmodSync(parent, 0o700);
    if (isPrivate(statSync(parent))) return { parent, wasOpen: true };
  }
  throw new NativeError(
    `Other users can write to ${usual}, so no library is loaded from it. Remove it, or set PLUMBLINE_CACHE to a private folder.`,
  );
}

export function unpack({ digest, files }: Embedded, part: string): string | undefined {
  const entries = Object.entries(files).filter(([path]) => dirname(path) === part);
  if (entries.length === 0) return undefined;
  let scratch: string | undefined;
  try {
    const { parent, wasOpen } = privateParent();
    const folder = join(parent, part === "." ? digest : `${digest}-${part}`);
    const paths = [folder, ...entries.map(([path]) => join(folder, basename(path)))];
    const isSound = (): boolean => paths.every((path) => isPrivate(lstatSync(path, { throwIfNoEntry: false })));
    if (!wasOpen && isSound()) return folder;
    scratch = mkdtempSync(`${folder}.`);
    const draft = join(scratch, "new");
    mkdirSync(draft, { mode: 0o700 });
    for (const [path, source] of entries) {
      writeFileSync(join(draft, basename(path)), readFileSync(source), { mode: 0o500, flush: true });
    }
    try {
      if ((wasOpen || !isSound()) && existsSync(folder)) renameSync(folder, join(scratch, "old"));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
    try {
      renameSync(draft, folder);
    } catch (error) {
      // If the folder is sound now, another process won the race to unpack it.
      if (!isSound()) throw error;
    }
    return folder;
  } catch (error) {
    if (error instanceof NativeError) throw error;
    throw new NativeError(
      `Cannot unpack the native libraries into ${cacheFolder()} (${(error as Error).message}). Free some space there, or set PLUMBLINE_CACHE to another folder.`,
    );
  } finally {
    if (scratch !== undefined) rmSync(scratch, { recursive: true, force: true });
  }
}

/** The folder with the core libraries or with the CUDA back end, if this build has it. Unpacks it on first use. */
export function libraryFolder(part: "." | "cuda"): string | undefined {
  if (embedded !== undefined) return unpack(embedded, part);
  const folder = join(fileURLToPath(new URL("../.build/lib", import.meta.url)), part);
  return existsSync(folder) ? folder : undefined;
}
