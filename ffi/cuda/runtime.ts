// Finds and loads the libraries of NVIDIA's that the CUDA back end links to.

import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { cString, native } from "../library.ts";
import { CachedLibraries, libraryCaches } from "../library-cache.ts";
import { environmentFolders, toolkitFolders } from "./places.ts";
import { openToOthers } from "./trust.ts";

/** The files of each of NVIDIA's packages, with the one that the back end names last. */
export const RUNTIME_FILES = {
  "nvidia-cuda-runtime": ["libcudart.so.13"],
  "nvidia-cublas": ["libcublasLt.so.13", "libcublas.so.13"],
} as const;

/** How the names of `plumbline fetch-cuda`'s folders start. Machines with other processors may share the cache. */
export const FETCHED_PREFIX = "cuda-13-";
const FETCHED = `${FETCHED_PREFIX}${process.arch}`;

export function fetchedRuntime(): CachedLibraries {
  return new CachedLibraries(FETCHED, Object.values(RUNTIME_FILES).flat());
}

/** Each folder, with a check that gives the part of a file's path that is open to other users. */
function* candidates(home: string): Generator<[folder: string, doubt: (file: string) => string | undefined]> {
  for (const folder of toolkitFolders()) yield [folder, (file) => openToOthers(file, true)];
  if (libraryCaches().some((cache) => existsSync(join(cache, FETCHED)))) {
    const fetched = fetchedRuntime();
    yield [fetched.path, () => (fetched.isReady() ? undefined : fetched.path)];
  }
  for (const folder of environmentFolders(home)) yield [folder, (file) => openToOthers(file, false)];
}

/** Once they are loaded, the loader gives them to the back end by name. Says what to do if any is missing. */
export function loadRuntime(
  open = (path: string): boolean => native().pl_library_open(cString(path)),
  home = homedir(),
): string | undefined {
  const doubted = new Set<string>();
  const load = (names: readonly string[]): boolean => {
    if (open(names.at(-1) ?? "")) return true;
    for (const [folder, doubt] of candidates(home)) {
      const files = names.map((name) => join(folder, name));
      if (!files.every((file) => existsSync(file))) continue;
      const unsafe = files.map((file) => doubt(file)).find(Boolean);
      if (unsafe !== undefined) doubted.add(unsafe);
      else if (files.every((file) => open(realpathSync(file)))) return true;
    }
    return false;
  };
  const missing = Object.values(RUNTIME_FILES).filter((names) => !load(names));
  if (missing.length === 0) return undefined;
  const passedOver =
    doubted.size > 0 ? ` (a copy was passed over, since another user can write to ${[...doubted].join(" and ")})` : "";
  return `${missing.map((names) => names.at(-1)).join(" and ")} not found${passedOver}; run \`plumbline fetch-cuda\`, or add the folder of CUDA 13's libraries to LD_LIBRARY_PATH`;
}
