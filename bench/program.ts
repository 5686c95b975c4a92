// Compiles and runs the small C++ programs that measure the machine itself.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root, run, step } from "../ffi/build/steps.ts";

const flags = ["-O3", "-march=native", "-ffast-math", "-funroll-loops", "-fvariable-expansion-in-unroller", "-pthread"];

/** The one number that `bench/NAME.cpp` prints. */
export function runProgram(name: string, ...words: number[]): number {
  const source = join(root, "bench", `${name}.cpp`);
  const folder = step(name, [readFileSync(source), ...flags], (draft) => {
    run("c++", [...flags, source, "-o", join(draft, name)]);
  });
  return Number(execFileSync(join(folder, name), words.map(String), { encoding: "utf8" }));
}
