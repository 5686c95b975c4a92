// The doctor's findings on the caches: where they are, what they hold, and what their file systems allow.

import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { cacheFolder } from "../../ffi/cache-folder.ts";
import { type Disk, disksOf } from "../../models/files/disk.ts";
import { formatBytes } from "../../models/files/progress.ts";
import { hubCache } from "../../models/hub/environment.ts";
import { type Section, section } from "./report.ts";

interface Cache {
  readonly title: string;
  readonly path: string;
  /** The variable that moves it. */
  readonly variable: string;
  readonly holdsCode?: boolean;
}

/** Less than the smallest useful model takes. */
const LEAST_FREE = 1e9;

/** What cannot be read counts as nothing. */
function bytesUnder(path: string): number {
  try {
    return readdirSync(path, { withFileTypes: true }).reduce((sum, entry) => {
      const inner = join(path, entry.name);
      return sum + (entry.isDirectory() ? bytesUnder(inner) : lstatSync(inner).size);
    }, 0);
  } catch {
    return 0;
  }
}

/** Tries each thing, since permissions show neither a quota nor a mount's options. Gives a word and a problem. */
function tryOut(place: string, { path, variable, holdsCode }: Cache): [state: string, problem?: string] {
  let scratch: string | undefined;
  let [state, fault] = ["not writable", "cannot be written to"];
  try {
    scratch = mkdtempSync(join(place, ".plumbline-doctor-"));
    writeFileSync(join(scratch, "program"), "x", { mode: 0o700 });
    [state, fault] = ["no symbolic links", "is on a file system without symbolic links"];
    symlinkSync("program", join(scratch, "link"));
    [state, fault] = ["noexec", "is mounted noexec, so no library loads from it"];
    if (holdsCode) accessSync(join(scratch, "program"), constants.X_OK);
    return [holdsCode ? "writable, may run code" : "writable"];
  } catch (error) {
    return [
      state,
      `${path} ${fault} (${(error as NodeJS.ErrnoException).code}). Change that, or set ${variable} to another folder`,
    ];
  } finally {
    if (scratch !== undefined) rmSync(scratch, { recursive: true, force: true });
  }
}

function cacheSection(cache: Cache): Section {
  const { title, path, variable } = cache;
  return section(title, () => {
    const [{ place, free, fits }] = disksOf([{ path, bytes: LEAST_FREE, purpose: title }]) as [Disk];
    const [state, problem] = tryOut(place, cache);
    return {
      rows: [
        ["Place", `${path} (${state})`],
        [
          "Size",
          `${existsSync(path) ? formatBytes(bytesUnder(path)) : "not made yet"}, with ${formatBytes(free)} free`,
        ],
      ],
      problems: [
        problem,
        !fits &&
          `The disk of ${path} has only ${formatBytes(free)} free. See plumbline list and plumbline rm, or set ${variable} to another folder`,
      ],
    };
  });
}

export function cacheSections(usesCuda: boolean): Section[] {
  const { HF_HUB_CACHE, CUDA_CACHE_PATH } = process.env;
  const compiled = resolve(CUDA_CACHE_PATH || join(homedir(), ".nv/ComputeCache"));
  return [
    {
      title: "Cache of libraries and converted models",
      path: cacheFolder(),
      variable: "PLUMBLINE_CACHE",
      holdsCode: true,
    },
    { title: "Cache of downloads", path: hubCache(), variable: HF_HUB_CACHE ? "HF_HUB_CACHE" : "HF_HOME" },
    ...(usesCuda
      ? [{ title: "Cache of kernels that the driver compiles", path: compiled, variable: "CUDA_CACHE_PATH" }]
      : []),
  ].map(cacheSection);
}
