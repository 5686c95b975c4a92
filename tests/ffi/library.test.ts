// The native library stays loaded while ggml holds its hooks.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../ffi/build/steps.ts";
import { tinyModels } from "../support/in-process.ts";

const tiny = tinyModels();

test("the hooks that ggml holds outlive a close of the library", { timeout: 60_000 }, async () => {
  const command = ["run", "--allow-all", join(root, "tests/ffi/reopen.ts"), await tiny("qwen3")];
  const { signal, stdout } = spawnSync(join(root, "node_modules/.bin/deno"), command, { encoding: "utf8" });
  assert.deepEqual([signal, stdout], [null, "length\n"]);
});
