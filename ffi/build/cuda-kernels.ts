// Compiles the library of our CUDA kernels, with NVIDIA's compiler and FlashInfer's headers. It needs no GPU.

import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { capabilitiesIn } from "./capabilities.ts";
import { compile, type Unit } from "./objects.ts";
import { compilerWheels, flashInfer } from "./pins.ts";
import { buildFolder, root, run, step } from "./steps.ts";
import { toolkitFrom } from "./wheels.ts";

export interface KernelTargets {
  /** Such as 90 for an H100. Code for one also runs on the later ones of its generation. */
  readonly capabilities: readonly number[];
  /** Of an attention head. */
  readonly widths: readonly number[];
}

/** Ampere and Ada, Hopper, and both kinds of Blackwell. */
const everyCapability = [80, 90, 100, 120];

export function kernelTargets(list: string): KernelTargets {
  const capabilities = list === "all" ? everyCapability : capabilitiesIn("--paged-kernels", list, 80);
  return { capabilities, widths: [64, 128, 256] };
}

/** A folder with `cuda`, which is laid out as NVIDIA's toolkit is, and the headers of `flashinfer` and its `cccl`. */
export function cudaToolchain(): string {
  return toolkitFrom("cuda-toolchain", [...compilerWheels, flashInfer], (folder, unpacked) => {
    const about = readdirSync(unpacked).find((name) => /^flashinfer.*\.dist-info$/.test(name)) ?? "";
    const kept = {
      flashinfer: "flashinfer/data/include",
      cccl: "flashinfer/data/cccl",
      "flashinfer-licenses": `${about}/licenses`,
    };
    for (const [name, path] of Object.entries(kept)) renameSync(join(unpacked, path), join(folder, name));
  });
}

/** The path of the library. It takes about a minute of one core for each capability and width. */
export function cudaKernels({ capabilities, widths }: KernelTargets): string {
  const toolchain = cudaToolchain();
  const native = join(root, "ffi/native");
  // The CCCL in NVIDIA's own wheel is too old for FlashInfer.
  const includes = ["cccl/cub", "cccl/libcudacxx/include", "cccl/thrust", "flashinfer"];
  const options = [
    ...[
      "-std=c++17",
      "-O3",
      "--expt-relaxed-constexpr",
      "-Xcompiler=-fPIC,-fvisibility=hidden",
      "-Xfatbin=-compress-all",
    ],
    ...capabilities.map((capability) => `-gencode=arch=compute_${capability},code=sm_${capability}`),
    ...[native, ...includes.map((path) => join(toolchain, path))].map((path) => `-I${path}`),
  ];
  const unit = (name: string, ...more: string[]): Unit => ({
    source: join(native, "kernels/cuda/device", name),
    compiler: join(toolchain, "cuda/bin/nvcc"),
    options: [...options, ...more],
  });
  const objects = compile([
    ...widths.flatMap((width) => [1, 0].map((kind) => unit("tiles.cu", `-DPL_WIDTH=${width}`, `-DPL_KIND=${kind}`))),
    unit("picks.cu"),
    // nvcc splits an option at any comma that is not escaped.
    unit("library.cu", `-DPL_WIDTHS=${widths.join("\\,")}`),
  ]);
  const words = [...objects, join(toolchain, "cuda/lib/libcudart.so.13"), "-shared", "-s", "-Wl,--no-undefined"];
  const name = "libplumbline-cuda.so";
  const inputs = words.map((word) => word.replace(buildFolder, ""));
  return join(
    step("cuda-kernels", inputs, (draft) => run("c++", [...words, "-o", join(draft, name)])),
    name,
  );
}
