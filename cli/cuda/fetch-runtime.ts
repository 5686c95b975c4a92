// Downloads NVIDIA's wheels, and puts their libraries and licence into the cache.

import { mkdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { fetchedRuntime, RUNTIME_FILES } from "../../ffi/cuda/runtime.ts";
import { LICENCE, type Wheel } from "../../ffi/cuda/wheels.ts";
import { checkRoom, sizeOf } from "../../models/files/disk.ts";
import { lock } from "../../models/files/lock.ts";
import { onInterrupt } from "../../models/files/on-interrupt.ts";
import { type Log, startProgress } from "../../models/files/progress.ts";
import { fetchFile } from "../../models/hub/transfer.ts";
import { fetchLockPath } from "../../models/store/cuda-libraries.ts";
import { findFile, type PackageIndex } from "./package-index.ts";
import { unzip } from "./unzip.ts";

const LICENCE_FILE = "License.txt";

function bytesToFetch({ file, bytes }: Wheel, folder: string): number {
  return Math.max(0, bytes - (sizeOf(join(folder, file)) ?? 0));
}

async function download(wheel: Wheel, folder: string, indexes: readonly PackageIndex[], log: Log): Promise<void> {
  const { project, file, bytes, sha256 } = wheel;
  const path = join(folder, file);
  for (const index of indexes) {
    const address = await findFile(index, project, file);
    if (address === undefined) continue;
    using progress = startProgress(`Downloading ${project} from ${index.title}`, bytesToFetch(wheel, folder), log);
    const transfer = { site: index.site, address, name: file, size: bytes, checksum: sha256, partial: path };
    // A whole file keeps the name of a partial one, so that a later run checks its hash again.
    return await fetchFile(transfer, path, progress, new AbortController().signal);
  }
  const asked = indexes.map(({ title }) => title).join(", nor at ");
  throw new SetupError(
    `${file} is not listed at ${asked}. Pass --index-url with an index that has it; its URL usually ends in /simple.`,
  );
}

/** Gives the folder. `indexes` is called only if there is something to fetch. */
export async function fetchRuntime(wheels: readonly Wheel[], indexes: () => PackageIndex[], log: Log): Promise<string> {
  const libraries = fetchedRuntime();
  using _lock = await lock(fetchLockPath(libraries.parent), () => log("Waiting for another process to fetch them"));
  if (libraries.isReady()) {
    log("CUDA's libraries are here already");
    return libraries.path;
  }
  const asked = indexes();
  const downloads = `${libraries.path}-wheels`;
  const total = (bytesOf: (wheel: Wheel) => number): number => wheels.reduce((sum, each) => sum + bytesOf(each), 0);
  checkRoom([
    { path: downloads, bytes: total((wheel) => bytesToFetch(wheel, downloads)), purpose: "the download" },
    { path: downloads, bytes: total((wheel) => wheel.unpackedBytes), purpose: "CUDA's libraries" },
  ]);
  log(`These libraries are under ${LICENCE}. Its text will be in ${join(libraries.path, LICENCE_FILE)}`);
  mkdirSync(downloads, { recursive: true, mode: 0o700 });
  for (const wheel of wheels) await download(wheel, downloads, asked, log);
  log("Unpacking");
  using draft = libraries.draft();
  using _guard = onInterrupt(() => draft[Symbol.dispose]());
  for (const { project, file } of wheels) {
    // Each has the same licence.
    const kept: readonly string[] = [...RUNTIME_FILES[project], ...(file === wheels[0]?.file ? [LICENCE_FILE] : [])];
    await unzip(join(downloads, file), (name) =>
      kept.includes(basename(name)) ? join(draft.path, basename(name)) : undefined,
    );
  }
  draft.publish();
  rmSync(downloads, { recursive: true, force: true });
  return libraries.path;
}
