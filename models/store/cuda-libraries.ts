// Lists and removes what `plumbline fetch-cuda` has put in the cache.

import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { FETCHED_PREFIX } from "../../ffi/cuda/runtime.ts";
import { processUsing } from "../../ffi/folder-users.ts";
import { libraryCaches } from "../../ffi/library-cache.ts";
import { filesUnder, namesIn, sizeOf } from "../files/disk.ts";
import { isHeld } from "../files/lock.ts";

export interface CudaLibraries {
  readonly kind: "libraries";
  /** In place of a model's name. */
  readonly model: typeof CUDA_LIBRARIES;
  readonly bytes: number;
  readonly folder: string;
  /** False for a download or an unpacking that did not finish. */
  readonly isWhole: boolean;
}

export const CUDA_LIBRARIES = "cuda-libraries";

export function fetchLockPath(cache: string): string {
  return join(cache, "fetch-cuda.lock");
}

function fetchedIn(cache: string): string[] {
  try {
    return namesIn(cache).filter((name) => name.startsWith(FETCHED_PREFIX));
  } catch {
    // It is another user's.
    return [];
  }
}

export function listCudaLibraries(): CudaLibraries[] {
  return libraryCaches().flatMap((cache) =>
    fetchedIn(cache).map((name) => {
      const folder = join(cache, name);
      const bytes = filesUnder(folder, 1).reduce((sum, file) => sum + (sizeOf(join(folder, file)) ?? 0), 0);
      const isWhole = /^\w+$/.test(name.slice(FETCHED_PREFIX.length));
      return { kind: "libraries", model: CUDA_LIBRARIES, bytes, folder, isWhole };
    }),
  );
}

export function removeCudaLibraries(items: readonly CudaLibraries[]): void {
  if (items.length === 0) return;
  const folders = items.map(({ folder }) => folder);
  if (folders.some((folder) => isHeld(fetchLockPath(dirname(folder))))) {
    throw new SetupError(`Another process is downloading ${CUDA_LIBRARIES}. Stop it first. Nothing was removed.`);
  }
  const user = processUsing(folders);
  if (user !== undefined) {
    throw new SetupError(`Process ${user} runs on ${CUDA_LIBRARIES}. Stop its server first. Nothing was removed.`);
  }
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
}
