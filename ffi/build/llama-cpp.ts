// Fetches the pinned llama.cpp, as source and as prebuilt libraries, or compiles it.

import { createHash } from "node:crypto";
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { type Pin, pins } from "./pins.ts";
import { relabelPtx } from "./relabel-ptx.ts";
import { BuildError, requireTools, run, step } from "./steps.ts";

/** Unpacks the named files of a pinned package into `folder`, without their paths. */
function extract(pin: Pin, folder: string, patterns: readonly string[]): void {
  const packed = run("npm", ["pack", "--silent", "--ignore-scripts", `${pin.name}@${pin.version}`], folder);
  const tarball = join(folder, packed.trim());
  const sha512 = createHash("sha512").update(readFileSync(tarball)).digest("base64");
  if (sha512 !== pin.sha512) throw new BuildError(`${pin.name}@${pin.version} does not match its pinned hash.`);
  run("tar", ["xzf", tarball, "--no-same-owner", "--transform=s,.*/,,", "--wildcards", ...patterns], folder);
  rmSync(tarball);
}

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

/** A folder with libllama, ggml and its CPU variants, or one with a GPU's back end. */
export function prebuiltLibraries(part: "cpu" | "cuda" | "vulkan"): string {
  if (process.platform !== "linux" || process.arch !== "x64") {
    throw new BuildError(
      `There are no prebuilt libraries for ${process.platform} ${process.arch}. Pass --from-source.`,
    );
  }
  return step(`prebuilt-${part}`, [pins[part].sha512], (draft) => {
    extract(pins[part], draft, part === "cpu" ? ["*/libggml*.so", "*/libllama.*.so"] : [`*/libggml-${part}.so`]);
    for (const name of readdirSync(draft)) {
      const library = readFileSync(join(draft, name));
      closeRunpath(name, library);
      if (part === "cuda") relabelPtx(library);
      writeFileSync(join(draft, name), library);
    }
  });
}

/** Builds CMake targets of the pinned source for this machine, and keeps the files that they put in `bin`. */
export function compileLlama(name: string, options: readonly string[], targets: readonly string[]): string {
  return step(name, [pins.source.sha512, ...options, ...targets], (draft) => {
    const tree = join(draft, "tree");
    const relocatable = ["BUILD_WITH_INSTALL_RPATH=ON", "INSTALL_RPATH=$ORIGIN", "PLATFORM_NO_VERSIONED_SONAME=ON"];
    const settings = [
      ...relocatable.map((setting) => `CMAKE_${setting}`),
      ...["TESTS", "EXAMPLES"].map((part) => `LLAMA_BUILD_${part}=OFF`),
      "CMAKE_BUILD_TYPE=Release",
      "BUILD_SHARED_LIBS=ON",
      ...options,
    ];
    run("cmake", ["-S", llamaSource(), "-B", tree, ...settings.map((setting) => `-D${setting}`)]);
    run("cmake", ["--build", tree, "--parallel", `${availableParallelism()}`, "--target", ...targets]);
    for (const file of readdirSync(join(tree, "bin"))) copyFileSync(join(tree, "bin", file), join(draft, file));
    rmSync(tree, { recursive: true });
  });
}

/** The same two folders as `prebuiltLibraries`, compiled for this machine's CPU and GPU. */
export function compiledLibraries(part: "cpu" | "cuda"): string {
  const librariesOnly = ["COMMON", "TOOLS", "SERVER", "APP"].map((piece) => `LLAMA_BUILD_${piece}=OFF`);
  if (part === "cpu") return compileLlama("compiled-cpu", [...librariesOnly, "GGML_OPENMP=OFF"], ["llama"]);
  requireTools("nvcc");
  // A module of its own, so that the executable still starts where there is no driver.
  const options = ["GGML_CUDA=ON", "GGML_CUDA_NCCL=OFF", "GGML_BACKEND_DL=ON", "GGML_CPU=OFF"];
  return compileLlama("compiled-cuda", [...librariesOnly, ...options], ["ggml-cuda"]);
}
