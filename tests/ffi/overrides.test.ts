// Our ggml_barrier and ggml_graph_compute stand in for a module's own only if it calls them through the dynamic linker.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { coreFolder } from "../../ffi/library.ts";

test("every CPU module calls the functions that we override through its PLT", { timeout: 60_000 }, () => {
  const modules = readdirSync(coreFolder()).filter((name) => name.startsWith("libggml-cpu"));
  assert.ok(
    modules.length === 14 || modules.length === 1,
    `neither the prebuilt modules nor one from source: ${modules}`,
  );
  for (const name of modules) {
    const listing = execFileSync("readelf", ["-rdW", join(coreFolder(), name)], {
      encoding: "utf8",
      maxBuffer: 1 << 26,
    });
    assert.doesNotMatch(listing, /SYMBOLIC/, `${name} prefers its own symbols`);
    for (const symbol of ["ggml_barrier", "ggml_graph_compute"]) {
      assert.ok(new RegExp(`_JUMP_SLOT +\\w+ +${symbol} `).test(listing), `${name} calls its own ${symbol} directly`);
    }
  }
});
