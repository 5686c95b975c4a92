// Builds the native layer, and gathers it with llama.cpp's libraries.

import { linkSync, mkdirSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { instructionSetsOf } from "../instruction-sets.ts";
import { compiledBackEnd } from "./cuda-backend.ts";
import { cudaKernels, type KernelTargets } from "./cuda-kernels.ts";
import { compiledLibraries, llamaHeaders, prebuiltLibraries } from "./llama-cpp.ts";
import { compile, glueOptions, glueUnits, simdUnits } from "./objects.ts";
import { guidanceHeaders, rustLibrary, soundProgram } from "./rust.ts";
import { buildFolder, run, step } from "./steps.ts";
import { type Target, thisMachine } from "./target.ts";

export interface NativeOptions {
  readonly target?: Target;
  readonly cuda: boolean;
  /** Compiles the CUDA back end for these, in place of the prebuilt one or one for this machine's GPU. */
  readonly cudaArchitectures?: readonly string[];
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
export function linkedLibraries(libraries: string, target: Target = thisMachine): string[] {
  const names = readdirSync(libraries).filter((name) => /^lib(llama|ggml|ggml-base)\./.test(name));
  return [...names.map((name) => join(libraries, name)), rustLibrary(target)];
}

function compileLayer(libraries: string, target: Target): string {
  const kernels = instructionSetsOf(target.processor).flatMap((set) => simdUnits(set));
  const objects = compile([...kernels, ...glueUnits(includeFolders(), glueOptions(target))], target);
  const words = [...objects, ...linkedLibraries(libraries, target), ...linkFlags];
  return step(
    "layer",
    words.map((word) => word.replace(buildFolder, "")),
    (draft) => run(target.compiler, [...words, "-o", join(draft, "libplumbline.so")]),
  );
}

/** Gathers every native library in one folder. This machine's becomes `.build/lib`, where the source looks for them. */
export function buildNative(options: NativeOptions): string {
  const { target = thisMachine, cuda, cudaArchitectures, vulkan, fromSource, pagedKernels } = options;
  const libraries = fromSource ? compiledLibraries : (part: "cpu" | "cuda") => prebuiltLibraries(part, target);
  const core = libraries("cpu");
  const paths = [core, compileLayer(core, target)].flatMap((part) => readdirSync(part).map((name) => join(part, name)));
  const files = new Map([...paths, soundProgram(target)].map((path) => [basename(path), path]));
  // A GPU's back end has a folder of its own, or ggml would load it along with the CPU variants.
  if (cuda) {
    const backEnd = cudaArchitectures ? compiledBackEnd(cudaArchitectures) : libraries("cuda");
    files.set("cuda/libggml-cuda.so", join(backEnd, "libggml-cuda.so"));
  }
  if (cuda && pagedKernels) files.set("cuda/libplumbline-cuda.so", cudaKernels(pagedKernels));
  if (vulkan) files.set("vulkan/libggml-vulkan.so", join(prebuiltLibraries("vulkan"), "libggml-vulkan.so"));
  const sources = [...files.values()].map((path) => path.replace(buildFolder, "")).sort();
  const folder = step("lib", sources, (draft) => {
    for (const [name, path] of files) {
      mkdirSync(dirname(join(draft, name)), { recursive: true });
      linkSync(path, join(draft, name));
    }
  });
  if (target.cross) return folder;
  const link = join(buildFolder, `lib.${process.pid}`);
  symlinkSync(basename(folder), link);
  renameSync(link, join(buildFolder, "lib"));
  return folder;
}
