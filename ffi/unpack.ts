// Unpacks the executable's native libraries into a private cache folder.

import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { cacheFolder } from "./cache-folder.ts";
import { type Embedded, embedded } from "./embedded.ts";
import { NativeError } from "./native-error.ts";

/** Code is loaded from here, so nobody else may be able to put any in. */
function requirePrivate(folder: string): void {
  const { uid, mode } = statSync(folder);
  if ((uid === process.getuid?.() || uid === 0) && (mode & 0o022) === 0) return;
  throw new NativeError(
    `Other users can write to ${folder}, so no library is loaded from it. Remove it, or set PLUMBLINE_CACHE to a private folder.`,
  );
}

function unpack({ digest, files }: Embedded, part: string): string | undefined {
  const entries = Object.entries(files).filter(([path]) => dirname(path) === part);
  if (entries.length === 0) return undefined;
  const parent = join(cacheFolder(), "lib");
  const folder = join(parent, part === "." ? digest : `${digest}-${part}`);
  let draft: string | undefined;
  try {
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    requirePrivate(parent);
    if (existsSync(folder)) return folder;
    draft = mkdtempSync(`${folder}.`);
    for (const [path, source] of entries) {
      writeFileSync(join(draft, basename(path)), readFileSync(source), { mode: 0o500, flush: true });
    }
    renameSync(draft, folder);
  } catch (error) {
    if (error instanceof NativeError) throw error;
    // If the folder is there now, another process won the race to unpack it.
    if (!existsSync(folder)) {
      throw new NativeError(
        `Cannot unpack the native libraries into ${parent} (${(error as Error).message}). Free some space there, or set PLUMBLINE_CACHE to another folder.`,
      );
    }
  } finally {
    if (draft !== undefined) rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

/** The folder with the core libraries or with the CUDA back end, if this build has it. Unpacks it on first use. */
export function libraryFolder(part: "." | "cuda"): string | undefined {
  if (embedded !== undefined) return unpack(embedded, part);
  const folder = join(fileURLToPath(new URL("../.build/lib", import.meta.url)), part);
  return existsSync(folder) ? folder : undefined;
}
