// Packs all that the GPU check needs for a machine with nvcc, CMake and g++, but no network, npm or cargo.
import { cpSync, mkdirSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { llamaSource } from "../../ffi/build/llama-cpp.ts";
import { guidanceLibrary } from "../../ffi/build/native.ts";
import { root, run } from "../../ffi/build/steps.ts";

const packages = ["zod", "yaml", "lru-cache", "@huggingface/jinja", "openai", "fast-check", "pure-rand"];
/** What building the libraries and llama-server does not read, and the files that only editors and other runtimes do. */
const spare =
  /llama\.cpp\/(models|docs|media|benches|tests|examples|tools\/ui\/(src|docs|tests))\/|\.(map|d\.[cm]?ts)$/;

const archive = join(root, "dist/gpu-check.tar.xz");
const stage = mkdtempSync(join(tmpdir(), "plumbline-pack-"));
try {
  const own = run("git", ["ls-files"]).trim().split("\n");
  const built = [llamaSource(), guidanceLibrary()].map((folder) => relative(root, folder));
  const target = join(stage, "gpu-check");
  for (const path of [...own, ...built, ...packages.map((name) => `node_modules/${name}`)]) {
    cpSync(join(root, path), join(target, path), { recursive: true, filter: (source) => !spare.test(source) });
  }
  cpSync(join(root, "node_modules/deno/deno"), join(target, "deno"));
  mkdirSync(join(root, "dist"), { recursive: true });
  run("tar", ["--create", "--use-compress-program=xz -T0", "--file", archive, "gpu-check"], stage);
} finally {
  rmSync(stage, { recursive: true });
}
console.log(`Packed ${archive} (${(statSync(archive).size / 2 ** 20).toFixed(0)} MiB). On the GPU machine, run:
  tar xf gpu-check.tar.xz && cd gpu-check && ./deno run --allow-all bench/gpu/check.ts`);
