// Checks a folder of built libraries by reading them, so that those of any processor can be checked on any other.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { machineCodeOf } from "../../ffi/build/fat-binary.ts";
import { RUNTIME_FILES } from "../../ffi/cuda/runtime.ts";

export const readElf = (path, ...options) =>
  execFileSync("readelf", ["--wide", ...options, path], { encoding: "utf8", maxBuffer: 1 << 26 });

export const librariesIn = (folder) =>
  readdirSync(folder, { recursive: true }).flatMap((name) => (name.endsWith(".so") ? join(folder, name) : []));

/** Our hooks stand in for a library's own functions only if it calls them through the dynamic linker. */
function assertCallsByName(path, symbols) {
  const listing = readElf(path, "--relocs", "--dynamic");
  assert.doesNotMatch(listing, /SYMBOLIC/, `${path} prefers its own symbols`);
  for (const symbol of symbols) {
    // A virtual function is found through its class's table.
    assert.ok(
      new RegExp(`_(JUMP_SLOT|64|ABS64) +\\w+ +${symbol} `).test(listing),
      `${path} calls its own ${symbol} directly`,
    );
  }
}

export function assertCpuHooksHold(folder, processor) {
  const modules = readdirSync(folder).filter((name) => name.startsWith("libggml-cpu"));
  assert.ok(
    [{ x64: 14, arm64: 8 }[processor], 1].includes(modules.length),
    `neither the prebuilt modules nor one from source: ${modules}`,
  );
  for (const name of modules) assertCallsByName(join(folder, name), ["ggml_barrier", "ggml_graph_compute"]);
}

export function assertOtherHooksHold(folder) {
  const exported = readElf(join(folder, "libplumbline.so"), "--dyn-syms");
  const hook = /FUNC +GLOBAL +DEFAULT +\d+ ((?:_Z|ggml_backend_|ggml_time_)\w+)/g;
  const hooks = [...exported.matchAll(hook)].map(([, name]) => name);
  const [cuda, llama] = [true, false].map((isCuda) => hooks.filter((name) => /cuda|time/.test(name) === isCuda));
  assert.ok(cuda.length === 2 && llama.length >= 9, `${hooks}`);
  const libllama = readdirSync(folder).find((name) => name.startsWith("libllama"));
  assertCallsByName(join(folder, libllama), llama);
  if (existsSync(join(folder, "cuda"))) assertCallsByName(join(folder, "cuda/libggml-cuda.so"), cuda);
}

export function assertRunpathsClosed(folder) {
  for (const path of librariesIn(folder)) {
    const runpath = /\(R(?:UN)?PATH\).*\[(.*)\]/.exec(readElf(path, "--dynamic"))?.[1] ?? "$ORIGIN";
    assert.equal(runpath, "$ORIGIN", path);
  }
}

/** It has machine code for the GPUs that docs/install.md names, and needs only the libraries that we find for it. */
export function assertReleasedBackEnd(path, processor) {
  assert.deepEqual(machineCodeOf(readFileSync(path)), { x64: [80, 86, 89, 90, 120], arm64: [90, 121] }[processor]);
  const needed = [...readElf(path, "--dynamic").matchAll(/\(NEEDED\).*\[(lib(?:cu|nccl|nv).*)\]/g)];
  assert.deepEqual(
    needed.map(([, name]) => name).sort(),
    [...Object.values(RUNTIME_FILES).flat(), "libcuda.so.1"].sort(),
  );
  assert.match(readElf(path, "--dyn-syms"), /UND __cudaRegisterFatBinary@/, "it has a CUDA runtime of its own");
}
