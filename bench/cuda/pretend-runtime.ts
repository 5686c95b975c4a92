// Builds a pretend CUDA runtime, on which the real back end's host code, and that of our kernels, run with no GPU.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cudaKernels, cudaToolchain } from "../../ffi/build/cuda-kernels.ts";
import { root, run, step } from "../../ffi/build/steps.ts";
import { RUNTIME_FILES } from "../../ffi/cuda/runtime.ts";
import { coreFolder } from "../../ffi/library.ts";

const fields = ["launches", "captures", "graphLaunches", "bytesUp", "bytesDown", "waits", "bytesUsed"] as const;
export type Counts = Record<(typeof fields)[number], number>;

export function readCounts(file: string): Counts {
  const bytes = readFileSync(file);
  return Object.fromEntries(fields.map((name, index) => [name, bytes.readDoubleLE(8 * index)])) as Counts;
}

function cudaImports(library: string): string[] {
  const listing = execFileSync("nm", ["--dynamic", "--undefined-only", library], { encoding: "utf8" });
  return [...listing.matchAll(/ (_*cu\w+)/g)].map(([, name = ""]) => name);
}

/** The environment in which an engine finds it, with kernels for heads of width 128. It counts in a new `file`. */
export function pretendRuntime(file: string): Record<string, string> {
  const kernels = cudaKernels({ capabilities: [90], widths: [128] });
  const source = join(root, "bench/cuda/pretend-runtime.cpp");
  const imports = new Set([join(coreFolder(), "cuda/libggml-cuda.so"), kernels].flatMap(cudaImports));
  const names = [...Object.values(RUNTIME_FILES).flat(), "libcuda.so.1"];
  const folder = step("pretend-runtime", [readFileSync(source), ...imports, ...names], (draft) => {
    const rest = [...imports].map((name) => `extern "C" __attribute__((weak)) int ${name}() { return 0; }`);
    writeFileSync(join(draft, "rest.cpp"), rest.join("\n"));
    run(
      "c++",
      ["-std=c++17", "-O2", "-fPIC", `-I${join(cudaToolchain(), "cuda/include")}`, "-c", source, "rest.cpp"],
      draft,
    );
    // Each function is imported with its library's name as its version.
    for (const name of names) {
      run("c++", ["-shared", `-Wl,-soname,${name},--default-symver`, "pretend-runtime.o", "rest.o", "-o", name], draft);
    }
  });
  writeFileSync(file, new Float64Array(fields.length));
  return { LD_LIBRARY_PATH: folder, PLUMBLINE_CUDA_KERNELS: kernels, PRETEND_COUNTS: file };
}
