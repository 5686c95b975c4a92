// The CPU kernels of each instruction set, against references in double precision.

import { test } from "node:test";
import { instructionSets } from "../../../ffi/instruction-sets.ts";
import { assertPasses, buildProgram, effort, skipWithout } from "./programs.ts";

for (const set of instructionSets) {
  test(`the ${set.name} kernels give the reference's results`, { timeout: 3_600_000, skip: skipWithout(set) }, () => {
    assertPasses(buildProgram("kernels"), set, effort);
  });
}
