import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { tinyModels } from "../runner/in-process.ts";

const tiny = tinyModels();
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

test("the hooks that ggml holds outlive a close of the library", { timeout: 60_000 }, async () => {
  const command = ["run", "--allow-all", here("reopen.ts"), await tiny("qwen3")];
  const { signal, stdout } = spawnSync(here("../../node_modules/.bin/deno"), command, { encoding: "utf8" });
  assert.deepEqual([signal, stdout], [null, "length\n"]);
});
