// Compiles ggml's CUDA back end for chosen GPUs, to stand beside the prebuilt libraries. It needs no GPU or toolkit.

import { symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Processor } from "../instruction-sets.ts";
import { capabilitiesIn } from "./capabilities.ts";
import { compileLlama, cudaModule } from "./llama-cpp.ts";
import { backEndWheels, compilerWheels } from "./pins.ts";
import { run } from "./steps.ts";
import { toolkitFrom } from "./wheels.ts";

/** In CMake's words: `real` is machine code, `virtual` is PTX for the driver to compile, and a bare number is both. */
const released: Readonly<Record<Processor, readonly string[]>> = {
  x64: ["75-virtual", "80-real", "86-real", "89-real", "90", "120-real"],
  // The GH200, whose PTX also serves a GB200, and the GB10.
  arm64: ["90", "121-real"],
};

export function backEndArchitectures(list: string, processor: Processor): readonly string[] {
  if (list === "all") return released[processor];
  return capabilitiesIn("--cuda-backend", list, 75).map((capability) => `${capability}-real`);
}

/** The wheels, with what CMake expects of a toolkit and they lack. */
function toolkit(): string {
  const folder = toolkitFrom("cuda-toolkit", [...compilerWheels, ...backEndWheels], (draft) => {
    const libraries = join(draft, "cuda/lib");
    symlinkSync("lib", join(draft, "cuda/lib64"));
    for (const name of ["cudart", "cublas", "cublasLt"]) {
      symlinkSync(`lib${name}.so.13`, join(libraries, `lib${name}.so`));
    }
    // The linker needs only the name of the driver's library.
    run("c++", ["-shared", "-Wl,-soname,libcuda.so.1", "-xc", "/dev/null", "-o", "libcuda.so"], libraries);
  });
  return join(folder, "cuda");
}

/** CMake's settings for the back end alone. */
export function backEndSettings(architectures: readonly string[]): string[] {
  const cuda = toolkit();
  return [
    ...cudaModule,
    "GGML_NATIVE=OFF",
    `CUDAToolkit_ROOT=${cuda}`,
    `CMAKE_CUDA_COMPILER=${join(cuda, "bin/nvcc")}`,
    `CMAKE_CUDA_ARCHITECTURES=${architectures.join(";")}`,
    // Ubuntu's linker would drop the empty stand-in for the driver's library, since it supplies no symbol.
    "CMAKE_MODULE_LINKER_FLAGS=-s -Wl,--no-as-needed",
  ];
}

/** The folder with libggml-cuda.so. */
export function compiledBackEnd(architectures: readonly string[]): string {
  return compileLlama("cuda-backend", backEndSettings(architectures), ["ggml-cuda"]);
}
