// Packs all that the GPU check needs for a machine with CUDA, CMake and g++, but no network, npm or cargo.
// The argument is the GPU's compute capability, by default an H100's.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { kernelTargets } from "../../ffi/build/cuda-kernels.ts";
import { llamaSource } from "../../ffi/build/llama-cpp.ts";
import { buildNative } from "../../ffi/build/native.ts";
import { root, run } from "../../ffi/build/steps.ts";
import { pieceCount, piecePrefix } from "./setup.ts";

const packages = ["zod", "yaml", "lru-cache", "@huggingface/jinja", "fast-check", "pure-rand", "@fastify/busboy"];
/** What building the back end and llama-server does not read, and the files that only editors and other runtimes do. */
const spare =
  /llama\.cpp\/(models|docs|media|benches|tests|examples|tools\/ui\/(src|docs|tests))\/|\.(map|d\.[cm]?ts)$|libggml-cuda\.so$/;

const libraries = buildNative({ cuda: true, fromSource: false, pagedKernels: kernelTargets(process.argv[2] ?? "90") });
const out = join(root, "dist/gpu-check");
rmSync(out, { recursive: true, force: true });
mkdirSync(out, { recursive: true });
const cut = `xz -T0 -c "$0" | split --bytes=60M --numeric-suffixes - ${piecePrefix}`;
execFileSync("sh", ["-c", cut, join(libraries, "cuda/libggml-cuda.so")], { cwd: out });

const stage = mkdtempSync(join(tmpdir(), "plumbline-pack-"));
try {
  const target = join(stage, "gpu-check");
  const copy = (from: string, to: string): void =>
    cpSync(from, join(target, to), { recursive: true, filter: (source) => !spare.test(source) });
  const own = run("git", ["ls-files"]).trim().split("\n");
  for (const path of [...own, relative(root, llamaSource()), ...packages.map((name) => `node_modules/${name}`)]) {
    copy(join(root, path), path);
  }
  copy(libraries, ".build/lib");
  copy(join(root, "node_modules/deno/deno"), "deno");
  writeFileSync(join(target, pieceCount), `${readdirSync(out).length}`);
  run(
    "tar",
    ["--create", "--use-compress-program=xz -T0", "--file", join(out, "gpu-check.tar.xz"), "gpu-check"],
    stage,
  );
} finally {
  rmSync(stage, { recursive: true });
}
for (const name of readdirSync(out))
  console.log(`${join(out, name)}: ${(statSync(join(out, name)).size / 2 ** 20).toFixed(0)} MiB`);
console.log(`Put them in one folder on the GPU machine. Without the pieces, it compiles its own CUDA back end. There, run:
  tar xf gpu-check.tar.xz && cd gpu-check && ./deno run --allow-all bench/gpu/check.ts`);
