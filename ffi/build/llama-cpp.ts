// Fetches the pinned llama.cpp, as source and as prebuilt libraries, or compiles it.

import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { extract } from "./npm-package.ts";
import { pins } from "./pins.ts";
import { relabelPtx } from "./relabel-ptx.ts";
import { BuildError, buildFolder, requireTools, run, step } from "./steps.ts";
import { type Target, thisMachine } from "./target.ts";

/** The pinned llama.cpp source tree. */
export function llamaSource(): string {
  const folder = step("llama-source", [pins.source.sha512], (draft) => {
    extract(pins.source, draft, ["*/gitRelease.bundle"]);
    run("git", ["clone", "--quiet", "gitRelease.bundle", "llama.cpp"], draft);
    for (const spare of ["gitRelease.bundle", "llama.cpp/.git"]) rmSync(join(draft, spare), { recursive: true });
  });
  return join(folder, "llama.cpp");
}

/** The folders of its headers, private ones included. */
export function llamaHeaders(): string[] {
  return ["include", "src", "ggml/include", "ggml/src"].map((path) => join(llamaSource(), path));
}

/** The libraries' `RUNPATH` ends in an empty entry, which would load code from the working directory. */
function closeRunpath(name: string, library: Buffer): void {
  const at = library.indexOf(name.includes("vulkan") ? "$ORIGIN:/opt/vulkan-sdk/x86_64/lib:\0" : "$ORIGIN:\0");
  if (at < 0) throw new BuildError(`${name} lacks the expected RUNPATH. Check the new one before you change the pins.`);
  library[at + "$ORIGIN".length] = 0;
}

/** A folder with libllama, ggml and its CPU variants, or one with a GPU's back end, which exists only for x64. */
export function prebuiltLibraries(part: "cpu" | "cuda" | "vulkan", { processor }: Target = thisMachine): string {
  if (part !== "cpu" && processor !== "x64") throw new BuildError(`There is no prebuilt ${part} back end for Arm.`);
  const pin = pins[part === "cpu" ? processor : part];
  return step(`prebuilt-${part}`, [pin.sha512], (draft) => {
    extract(pin, draft, part === "cpu" ? ["*/libggml*.so", "*/libllama.*.so"] : [`*/libggml-${part}.so`]);
    for (const name of readdirSync(draft)) {
      const library = readFileSync(join(draft, name));
      closeRunpath(name, library);
      if (part === "cuda") relabelPtx(library);
      writeFileSync(join(draft, name), library);
    }
  });
}

/** Has CMake plan a build of the pinned source in `tree`. */
export function configureLlama(tree: string, options: readonly string[]): void {
  const relocatable = ["BUILD_WITH_INSTALL_RPATH=ON", "INSTALL_RPATH=$ORIGIN", "PLATFORM_NO_VERSIONED_SONAME=ON"];
  const settings = [
    ...relocatable.map((setting) => `CMAKE_${setting}`),
    ...["TESTS", "EXAMPLES"].map((part) => `LLAMA_BUILD_${part}=OFF`),
    "CMAKE_BUILD_TYPE=Release",
    "BUILD_SHARED_LIBS=ON",
    ...options,
  ];
  run("cmake", ["-S", llamaSource(), "-B", tree, ...settings.map((setting) => `-D${setting}`)]);
}

/** Builds CMake targets of the pinned source for this machine, and keeps the files that they put in `bin`. */
export function compileLlama(name: string, options: readonly string[], targets: readonly string[]): string {
  const inputs = [pins.source.sha512, ...options.map((option) => option.replace(buildFolder, "")), ...targets];
  return step(name, inputs, (draft) => {
    const tree = join(draft, "tree");
    configureLlama(tree, options);
    run("cmake", ["--build", tree, "--parallel", `${availableParallelism()}`, "--target", ...targets]);
    for (const file of readdirSync(join(tree, "bin"))) copyFileSync(join(tree, "bin", file), join(draft, file));
    rmSync(tree, { recursive: true });
  });
}

const librariesOnly = ["COMMON", "TOOLS", "SERVER", "APP"].map((piece) => `LLAMA_BUILD_${piece}=OFF`);

/** CMake's settings for CUDA as a module of its own, so that the executable still starts where there is no driver. */
export const cudaModule: readonly string[] = [
  ...librariesOnly,
  ...["GGML_CUDA=ON", "GGML_CUDA_NCCL=OFF", "GGML_BACKEND_DL=ON", "GGML_CPU=OFF"],
];

/** The same two folders as `prebuiltLibraries`, compiled for this machine's CPU and GPU. */
export function compiledLibraries(part: "cpu" | "cuda"): string {
  if (part === "cpu") return compileLlama("compiled-cpu", [...librariesOnly, "GGML_OPENMP=OFF"], ["llama"]);
  requireTools("nvcc");
  return compileLlama("compiled-cuda", cudaModule, ["ggml-cuda"]);
}
