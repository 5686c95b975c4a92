// The native layer under the sanitizers: a brief run of one set, or with PLUMBLINE_SANITIZE=all, every set under each.

import { test } from "node:test";
import { instructionSets } from "../../../ffi/instruction-sets.ts";
import { supportedSets } from "../../../ffi/kernels.ts";
import { tinyModels } from "../../support/in-process.ts";
import { assertPagingPasses, assertPasses, buildProgram, effort, skipWithout } from "./programs.ts";

const tiny = tinyModels();
const all = process.env.PLUMBLINE_SANITIZE === "all";

for (const sanitizer of all ? ["address,undefined", "thread"] : ["address,undefined"]) {
  for (const set of all ? instructionSets : supportedSets().slice(-1)) {
    const options = { timeout: 3_600_000, skip: skipWithout(set) };
    test(`-fsanitize=${sanitizer} finds no fault with the ${set.name} kernels`, options, async () => {
      assertPasses(buildProgram("kernels", { sanitizer, set }), set, effort / 5);
      assertPasses(buildProgram("text", { sanitizer, set }), set, effort / 5, [await tiny("qwen3")]);
      await assertPagingPasses(buildProgram("paging", { sanitizer, set }), set, effort / 5, tiny);
    });
  }
}
