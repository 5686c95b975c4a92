// What a release must meet beyond any other build. .ci/release runs this on each, with PLUMBLINE_RELEASE as cpu or full.

import assert from "node:assert/strict";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { machineCodeOf } from "../../ffi/build/fat-binary.ts";
import { coreFolder } from "../../ffi/library.ts";
import { SOUND_PROGRAM } from "../../ffi/sound.ts";
import { assertReleasedBackEnd, librariesIn, readElf } from "../ffi/library-guards.ts";

const { PLUMBLINE_RELEASE: kind, PLUMBLINE_EXECUTABLE: executable } = process.env;
const SLOW = { timeout: 120_000 };
const [backEnd, pagedKernels] = ["libggml-cuda.so", "libplumbline-cuda.so"].map((name) =>
  join(coreFolder(), "cuda", name),
);

test("nothing needs a newer C or C++ library than Ubuntu 22.04 has", SLOW, () => {
  const newest = { GLIBC: "2.35", GLIBCXX: "3.4.30", CXXABI: "1.3.13" };
  for (const path of [executable, join(coreFolder(), SOUND_PROGRAM), ...librariesIn(coreFolder())]) {
    const needs = [...readElf(path, "--version-info").matchAll(/Name: (GLIBC|GLIBCXX|CXXABI)_([\d.]+) +Flags/g)];
    assert.ok(needs.length > 0, path);
    for (const [, library, version] of needs) {
      assert.ok(
        version.localeCompare(newest[library], "en", { numeric: true }) <= 0,
        `${path} needs ${library}_${version}`,
      );
    }
  }
});

if (kind === "cpu") {
  test("the CPU-only executable has no GPU's back end, and is at most 185 MB", () => {
    assert.ok(!["cuda", "vulkan"].some((name) => existsSync(join(coreFolder(), name))));
    assert.ok(statSync(executable).size <= 185e6, `it has ${statSync(executable).size} bytes`);
  });
} else {
  test("the back end and our kernels have machine code, so that a first start compiles nothing", SLOW, () => {
    assertReleasedBackEnd(backEnd, process.arch);
    assert.deepEqual(machineCodeOf(readFileSync(pagedKernels)), [80, 90, 100, 120]);
  });
}
