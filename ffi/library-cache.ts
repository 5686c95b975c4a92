// The private folder in the cache from which native code is loaded, and how a folder of libraries appears in it.

import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "./cache-folder.ts";
import { NativeError } from "./native-error.ts";

/** Code is loaded from here, so nobody else may be able to put any in. */
function isPrivate(stats: Stats | undefined): boolean {
  return stats !== undefined && (stats.uid === process.getuid?.() || stats.uid === 0) && (stats.mode & 0o022) === 0;
}

/** The usual folder, and the one that is taken if that is another user's. */
export function libraryCaches(): [string, string] {
  const usual = join(cacheFolder(), "lib");
  return [usual, `${usual}-${process.getuid?.()}`];
}

/**
 * Kubernetes' fsGroup opens all of a volume to its group at each mount. A folder of our own is closed again, though
 * what is in it is then in doubt. If it is another user's, we take one beside it.
 */
function privateParent(): { parent: string; wasOpen: boolean } {
  for (const parent of libraryCaches()) {
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    if (isPrivate(statSync(parent))) return { parent, wasOpen: false };
    // Not through a link, which another user could point at any folder of ours.
    const own = lstatSync(parent);
    if (own.isDirectory() && own.uid === process.getuid?.()) chmodSync(parent, 0o700);
    if (isPrivate(statSync(parent))) return { parent, wasOpen: true };
  }
  throw new NativeError(
    `Other users can write to ${libraryCaches()[0]}, so no library is loaded from it. Remove it, or set PLUMBLINE_CACHE to a private folder.`,
  );
}

/** A folder to fill. It is removed unless it is published. */
export interface Draft extends Disposable {
  readonly path: string;
  publish(): void;
}

export class CachedLibraries {
  readonly parent: string;
  readonly path: string;
  private inDoubt: boolean;

  constructor(
    name: string,
    private readonly files: readonly string[],
  ) {
    ({ parent: this.parent, wasOpen: this.inDoubt } = privateParent());
    this.path = join(this.parent, name);
  }

  /** Whether all of the files are there, and nobody else can have changed them. */
  isReady(): boolean {
    return !this.inDoubt && this.isSound();
  }

  draft(): Draft {
    const scratch = mkdtempSync(`${this.path}.`);
    const path = join(scratch, "new");
    mkdirSync(path, { mode: 0o700 });
    return {
      path,
      publish: () => this.replace(path, join(scratch, "old")),
      [Symbol.dispose]: () => rmSync(scratch, { recursive: true, force: true }),
    };
  }

  private isSound(): boolean {
    const paths = [this.path, ...this.files.map((file) => join(this.path, file))];
    return paths.every((path) => isPrivate(lstatSync(path, { throwIfNoEntry: false })));
  }

  private replace(draft: string, aside: string): void {
    try {
      if (!this.isReady() && existsSync(this.path)) renameSync(this.path, aside);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
    try {
      renameSync(draft, this.path);
    } catch (error) {
      // If the folder is sound now, another process won the race to fill it.
      if (!this.isSound()) throw error;
    }
    this.inDoubt = false;
  }
}
