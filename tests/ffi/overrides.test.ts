// The built libraries let our hooks stand in for their own functions, and load nothing from elsewhere.

import { test } from "node:test";
import { coreFolder } from "../../ffi/library.ts";
import { assertCpuHooksHold, assertOtherHooksHold, assertRunpathsClosed } from "./library-guards.ts";

const SLOW = { timeout: 60_000 };

test("every CPU module calls the functions that we override through its PLT", SLOW, () => {
  assertCpuHooksHold(coreFolder(), process.arch);
});

test("so do libllama and the CUDA back end, for every other function that we define", SLOW, () => {
  assertOtherHooksHold(coreFolder());
});

test("no library looks for others beyond its own folder and the system's", SLOW, () => {
  assertRunpathsClosed(coreFolder());
});
