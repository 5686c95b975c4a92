// Compiles the files of ffi/native, in parallel, and keeps each object for as long as its inputs stay the same.

import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import type { InstructionSet } from "../instruction-sets.ts";
import { buildFolder, digestOf, root, run } from "./steps.ts";

/** One run of the compiler. */
export interface Unit {
  readonly source: string;
  readonly options: readonly string[];
  /** The project's headers that it may include. */
  readonly headers: readonly string[];
}

const folder = join(root, "ffi/native");
const simd = join(folder, "kernels/cpu/simd");
const usual = [
  "-std=c++17",
  "-O3",
  "-fPIC",
  "-fvisibility=hidden",
  "-Wall",
  "-Wextra",
  "-Wno-missing-field-initializers",
];

function filesIn(place: string, extension: string): string[] {
  const names = readdirSync(place, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(extension));
  return names.sort().map((name) => join(place, name));
}

/** One instruction set's copy of the vector kernels. */
export function simdUnits({ name, options }: InstructionSet, extra: readonly string[] = []): Unit[] {
  // The loops are written in the order that keeps their sums in registers.
  const shared = {
    options: [...usual, "-fno-schedule-insns", "-fno-schedule-insns2", ...options, `-DPL_SET=${name}`, ...extra],
    headers: filesIn(simd, ".h"),
  };
  return filesIn(simd, ".cpp").map((source) => ({ source, ...shared }));
}

/** Everything else, or other `sources` that are compiled in the same way. `includes` are other projects' folders. */
export function glueUnits(
  includes: readonly string[],
  extra: readonly string[] = [],
  sources: readonly string[] = filesIn(folder, ".cpp").filter((path) => !path.startsWith(simd)),
): Unit[] {
  const options = [...usual, `-I${folder}`, ...includes.map((path) => `-isystem${path}`), ...extra];
  return sources.map((source) => ({ source, options, headers: filesIn(folder, ".h") }));
}

/** Gives each unit's object file. */
export function compile(units: readonly Unit[]): string[] {
  const store = join(buildFolder, "objects");
  const objects = units.map((unit) => {
    // Where the project stands is no input.
    const options = unit.options.map((option) => option.replace(root, ""));
    const digest = digestOf([...options, ...[unit.source, ...unit.headers].map((path) => readFileSync(path))]);
    return { ...unit, name: `${basename(unit.source, ".cpp")}-${digest}.o` };
  });
  const missing = objects.filter(({ name }) => !existsSync(join(store, name)));
  if (missing.length > 0) {
    console.error(`Compiling ${missing.length} native files`);
    mkdirSync(store, { recursive: true });
    const draft = mkdtempSync(`${store}.`);
    try {
      for (const { name, source, options } of missing) {
        const words = [...options, "-c", source, "-o", name];
        writeFileSync(join(draft, `${name}.options`), words.map((word) => JSON.stringify(word)).join(" "));
      }
      writeFileSync(join(draft, "all"), missing.map(({ name }) => `@${name}.options`).join("\n"));
      run("xargs", ["--arg-file=all", "--max-args=1", `--max-procs=${availableParallelism()}`, "c++"], draft);
    } finally {
      // One file's failure does not waste the work on the others.
      for (const name of readdirSync(draft)) if (name.endsWith(".o")) renameSync(join(draft, name), join(store, name));
      rmSync(draft, { recursive: true });
    }
  }
  return objects.map(({ name }) => join(store, name));
}
