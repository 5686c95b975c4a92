// Our hooks stand in for a library's own functions only if it calls them through the dynamic linker.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { coreFolder } from "../../ffi/library.ts";

function assertCallsByName(path, symbols) {
  const listing = execFileSync("readelf", ["-rdW", path], { encoding: "utf8", maxBuffer: 1 << 26 });
  assert.doesNotMatch(listing, /SYMBOLIC/, `${path} prefers its own symbols`);
  for (const symbol of symbols) {
    // A virtual function is found through its class's table.
    assert.ok(
      new RegExp(`_(JUMP_SLOT|64) +\\w+ +${symbol} `).test(listing),
      `${path} calls its own ${symbol} directly`,
    );
  }
}

test("every CPU module calls the functions that we override through its PLT", { timeout: 60_000 }, () => {
  const modules = readdirSync(coreFolder()).filter((name) => name.startsWith("libggml-cpu"));
  assert.ok(
    modules.length === 14 || modules.length === 1,
    `neither the prebuilt modules nor one from source: ${modules}`,
  );
  for (const name of modules) assertCallsByName(join(coreFolder(), name), ["ggml_barrier", "ggml_graph_compute"]);
});

test("so do libllama and the CUDA back end, for every other function that we define", { timeout: 60_000 }, () => {
  const exported = execFileSync("nm", ["-D", "--defined-only", join(coreFolder(), "libplumbline.so")], {
    encoding: "utf8",
  });
  const hooks = [...exported.matchAll(/ T ((?:_Z|ggml_backend_|ggml_time_)\w+)/g)].map(([, name]) => name);
  const [cuda, llama] = [true, false].map((isCuda) => hooks.filter((name) => /cuda|time/.test(name) === isCuda));
  assert.ok(cuda.length === 2 && llama.length >= 9, `${hooks}`);
  assertCallsByName(
    join(
      coreFolder(),
      readdirSync(coreFolder()).find((name) => name.startsWith("libllama")),
    ),
    llama,
  );
  if (existsSync(join(coreFolder(), "cuda"))) assertCallsByName(join(coreFolder(), "cuda/libggml-cuda.so"), cuda);
});
