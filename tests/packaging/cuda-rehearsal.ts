// Rehearses the CUDA back end of a release: CMake's plan for it, one kernel file, and the link. .ci/full runs this.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { backEndArchitectures, backEndSettings } from "../../ffi/build/cuda-backend.ts";
import { configureLlama, prebuiltLibraries } from "../../ffi/build/llama-cpp.ts";
import { assertReleasedBackEnd } from "../ffi/library-guards.ts";
import { scratchFiles } from "../support/scratch.ts";

const file = scratchFiles();

for (const processor of ["x64", "arm64"]) {
  test(`a kernel gets machine code for the GPUs of an ${processor} release`, { timeout: 1_800_000 }, () => {
    const tree = file(processor);
    configureLlama(tree, backEndSettings(backEndArchitectures("all", processor)));
    const cwd = join(tree, "ggml/src/ggml-cuda");
    execFileSync("make", ["scale.cu.o"], { cwd });
    const link = readFileSync(join(cwd, "CMakeFiles/ggml-cuda.dir/link.txt"), "utf8")
      .replaceAll(/(?<= )@(\S+)/g, (_, path) => readFileSync(join(cwd, path), "utf8").trim())
      .replaceAll(/\S+\.o"?(?= )/g, (object) => (object.includes("/scale.cu.o") ? object : ""))
      .replace(/\S+libggml-base\.so"?/, JSON.stringify(join(prebuiltLibraries("cpu"), "libggml-base.so")));
    execFileSync("sh", ["-c", link], { cwd });
    assertReleasedBackEnd(join(tree, "bin/libggml-cuda.so"), processor);
  });
}
