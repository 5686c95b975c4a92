// Builds the native layer, and gathers it with llama.cpp's libraries.

import { linkSync, mkdirSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { instructionSets } from "../instruction-sets.ts";
import { cudaKernels, type KernelTargets } from "./cuda-kernels.ts";
import { compiledLibraries, llamaHeaders, prebuiltLibraries } from "./llama-cpp.ts";
import { compile, glueUnits, simdUnits } from "./objects.ts";
import { guidanceHeaders, rustLibrary, soundProgram } from "./rust.ts";
import { buildFolder, run, step } from "./steps.ts";

export interface NativeOptions {
  readonly cuda: boolean;
  readonly vulkan?: boolean;
  readonly fromSource: boolean;
  /** Without this, the CUDA back end has only ggml's kernels. */
  readonly pagedKernels?: KernelTargets;
}

const linkFlags = [
  ...["-shared", "-s", "-pthread", "-Wl,-rpath,$ORIGIN,--gc-sections,--exclude-libs,ALL,--no-undefined"],
  // ggml never unloads, and holds pointers to our hooks. Deno closes a library when the isolate that opened it ends.
  "-Wl,-z,nodelete",
];

/** The folders of llama.cpp's and llguidance's headers. */
export function includeFolders(): string[] {
  return [...llamaHeaders(), guidanceHeaders()];
}

/** What the native layer links to, given the folder with libllama. */
export function linkedLibraries(libraries: string): string[] {
  const names = readdirSync(libraries).filter((name) => /^lib(llama|ggml|ggml-base)\./.test(name));
  return [...names.map((name) => join(libraries, name)), rustLibrary()];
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
export function buildNative({ cuda, vulkan, fromSource, pagedKernels }: NativeOptions): string {
  const libraries = fromSource ? compiledLibraries : prebuiltLibraries;
  const core = libraries("cpu");
  const paths = [core, compileLayer(core)].flatMap((part) => readdirSync(part).map((name) => join(part, name)));
  const files = new Map([...paths, soundProgram()].map((path) => [basename(path), path]));
  // A GPU's back end has a folder of its own, or ggml would load it along with the CPU variants.
  if (cuda) files.set("cuda/libggml-cuda.so", join(libraries("cuda"), "libggml-cuda.so"));
  if (cuda && pagedKernels) files.set("cuda/libplumbline-cuda.so", cudaKernels(pagedKernels));
  if (vulkan) files.set("vulkan/libggml-vulkan.so", join(prebuiltLibraries("vulkan"), "libggml-vulkan.so"));
  const sources = [...files.values()].map((path) => path.replace(buildFolder, "")).sort();
  const folder = step("lib", sources, (draft) => {
    for (const [name, path] of files) {
      mkdirSync(dirname(join(draft, name)), { recursive: true });
      linkSync(path, join(draft, name));
    }
  });
  const link = join(buildFolder, `lib.${process.pid}`);
  symlinkSync(basename(folder), link);
  renameSync(link, join(buildFolder, "lib"));
  return folder;
}
