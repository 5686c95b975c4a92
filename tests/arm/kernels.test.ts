// Attention and the sampler as they are compiled for Arm, against references in double precision.

import { test } from "node:test";
import { instructionSetsOf } from "../../ffi/instruction-sets.ts";
import { assertPasses, buildProgram, effort } from "../ffi/native/programs.ts";
import { tinyModels } from "../support/in-process.ts";
import { armLibraries, emulator, needsEmulator, target } from "./emulator.ts";

const tiny = tinyModels();
const options = { timeout: 3_600_000, skip: needsEmulator() };

for (const set of instructionSetsOf("arm64")) {
  test(`under emulation, the ${set.name} kernels give the reference's results`, options, async () => {
    const arm = { target, emulator, libraries: armLibraries() };
    assertPasses(buildProgram("kernels", arm), set, effort / 5, [], arm);
    assertPasses(buildProgram("text", arm), set, effort / 5, [await tiny("qwen3")], arm);
  });
}
