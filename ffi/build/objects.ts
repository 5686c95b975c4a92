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
import { dirname, join, parse } from "node:path";
import type { InstructionSet } from "../instruction-sets.ts";
import { buildFolder, digestOf, root, run } from "./steps.ts";
import { type Target, thisMachine } from "./target.ts";

/** One run of the compiler. */
export interface Unit {
  readonly source: string;
  /** The path of nvcc, for a file that the C++ compiler does not take. */
  readonly compiler?: string;
  readonly options: readonly string[];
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

/** A file, and the project's headers that it includes at any depth. Only those are named in quotes. */
function withHeaders(path: string, found = new Set<string>()): Set<string> {
  found.add(path);
  for (const [, name = ""] of readFileSync(path, "utf8").matchAll(/^#include "(.+)"/gm)) {
    const header = [dirname(path), folder].map((place) => join(place, name)).find(existsSync);
    if (header !== undefined && !found.has(header)) withHeaders(header, found);
  }
  return found;
}

/** One instruction set's copy of the vector kernels. */
export function simdUnits({ name, options }: InstructionSet, extra: readonly string[] = []): Unit[] {
  // The loops are written in the order that keeps their sums in registers.
  const all = [...usual, "-fno-schedule-insns", "-fno-schedule-insns2", ...options, `-DPL_SET=${name}`, ...extra];
  return filesIn(simd, ".cpp").map((source) => ({ source, options: all }));
}

/** Everything else, or other `sources` that are compiled in the same way. `includes` are other projects' folders. */
export function glueUnits(
  includes: readonly string[],
  extra: readonly string[] = [],
  sources: readonly string[] = filesIn(folder, ".cpp").filter((path) => !path.startsWith(simd)),
): Unit[] {
  const options = [...usual, `-I${folder}`, ...includes.map((path) => `-isystem${path}`), ...extra];
  return sources.map((source) => ({
    source,
    // The hooks read llama.cpp's private members.
    options: source.includes("/overrides/") ? [...options, "-fno-access-control"] : options,
  }));
}

/** The `extra` options of `glueUnits` for a target. */
export const glueOptions = ({ quick }: Target): string[] => (quick ? ["-O0"] : []);

/** Gives each unit's object file. */
export function compile(units: readonly Unit[], target: Target = thisMachine): string[] {
  const store = join(buildFolder, target.cross ? `objects-${target.processor}` : "objects");
  const objects = units.map((unit) => {
    // Where the project stands is no input.
    const options = unit.options.map((option) => option.replace(root, ""));
    const digest = digestOf([...options, ...[...withHeaders(unit.source)].map((path) => readFileSync(path))]);
    return { ...unit, name: `${parse(unit.source).name}-${digest}.o` };
  });
  const missing = objects.filter(({ name }) => !existsSync(join(store, name)));
  if (missing.length > 0) {
    console.error(`Compiling ${missing.length} native files`);
    mkdirSync(store, { recursive: true });
    const draft = mkdtempSync(`${store}.`);
    try {
      const commands = missing.map(({ name, source, options, compiler = target.compiler }) =>
        [compiler, ...options, "-c", source, "-o", name].map((word) => `"${word}"`).join(" "),
      );
      writeFileSync(join(draft, "all"), commands.join("\n"));
      run("xargs", ["--arg-file=all", "--max-lines=1", `--max-procs=${availableParallelism()}`, "env"], draft);
    } finally {
      // One file's failure does not waste the work on the others.
      for (const name of readdirSync(draft)) if (name.endsWith(".o")) renameSync(join(draft, name), join(store, name));
      rmSync(draft, { recursive: true });
    }
  }
  return objects.map(({ name }) => join(store, name));
}
