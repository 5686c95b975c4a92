// Builds llguidance and the native layer, and gathers them with llama.cpp's libraries.

import { copyFileSync, linkSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { instructionSets } from "../instruction-sets.ts";
import { cudaKernels, type KernelTargets } from "./cuda-kernels.ts";
import { compiledLibraries, llamaSource, prebuiltLibraries } from "./llama-cpp.ts";
import { compile, glueUnits, simdUnits } from "./objects.ts";
import { buildFolder, root, run, step } from "./steps.ts";

export interface NativeOptions {
  readonly cuda: boolean;
  readonly fromSource: boolean;
  /** Without this, the CUDA back end has only ggml's kernels. */
  readonly pagedKernels?: KernelTargets;
}

/** A folder with llguidance's static library and header. */
export function guidanceLibrary(): string {
  const crate = join(root, "ffi/rust");
  const inputs = ["Cargo.toml", "Cargo.lock", "src/lib.rs"].map((name) => readFileSync(join(crate, name)));
  return step("llguidance", inputs, (draft) => {
    const target = join(buildFolder, "cargo");
    run("cargo", ["build", "--release", "--locked", "--target-dir", target], crate);
    for (const name of ["libplumbline_llguidance.a", "llguidance.h"]) {
      copyFileSync(join(target, "release", name), join(draft, name));
    }
  });
}

const linkFlags = [
  ...["-shared", "-s", "-pthread", "-Wl,-rpath,$ORIGIN,--gc-sections,--exclude-libs,ALL,--no-undefined"],
  // ggml never unloads, and holds pointers to our hooks. Deno closes a library when the isolate that opened it ends.
  "-Wl,-z,nodelete",
];

/** The folders of llama.cpp's and llguidance's headers. */
export function includeFolders(): string[] {
  const llama = ["include", "src", "ggml/include", "ggml/src"].map((path) => join(llamaSource(), path));
  return [...llama, guidanceLibrary()];
}

/** What the native layer links to, given the folder with libllama. */
export function linkedLibraries(libraries: string): string[] {
  const names = readdirSync(libraries).filter((name) => /^lib(llama|ggml|ggml-base)\./.test(name));
  return [...names.map((name) => join(libraries, name)), join(guidanceLibrary(), "libplumbline_llguidance.a")];
}

function compileLayer(libraries: string): string {
  const objects = compile([...instructionSets.flatMap((set) => simdUnits(set)), ...glueUnits(includeFolders())]);
  const words = [...objects, ...linkedLibraries(libraries), ...linkFlags];
  return step(
    "layer",
    words.map((word) => word.replace(buildFolder, "")),
    (draft) => run("c++", [...words, "-o", join(draft, "libplumbline.so")]),
  );
}

/** Gathers every native library in one folder, which becomes `.build/lib`, where the source looks for them. */
export function buildNative({ cuda, fromSource, pagedKernels }: NativeOptions): string {
  const libraries = fromSource ? compiledLibraries : prebuiltLibraries;
  const core = libraries("cpu");
  const parts = [core, compileLayer(core)];
  const gpu = cuda ? libraries("cuda") : undefined;
  const kernels = cuda && pagedKernels ? cudaKernels(pagedKernels) : undefined;
  const folder = step(
    "lib",
    [...parts, gpu ?? "", kernels === undefined ? "" : dirname(kernels)].map((part) => basename(part)),
    (draft) => {
      for (const part of parts) for (const name of readdirSync(part)) linkSync(join(part, name), join(draft, name));
      if (gpu === undefined) return;
      // In a folder of its own, or ggml would load it along with the CPU variants.
      mkdirSync(join(draft, "cuda"));
      linkSync(join(gpu, "libggml-cuda.so"), join(draft, "cuda/libggml-cuda.so"));
      if (kernels !== undefined) linkSync(kernels, join(draft, "cuda", basename(kernels)));
    },
  );
  const link = join(buildFolder, `lib.${process.pid}`);
  symlinkSync(basename(folder), link);
  renameSync(link, join(buildFolder, "lib"));
  return folder;
}
