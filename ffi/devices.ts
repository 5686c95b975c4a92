// Loads ggml's CPU and CUDA back ends, and lists the GPUs.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { coreFolder, cString, failure, native, readText } from "./library.ts";
import type { Handle } from "./symbols.ts";
import { libraryFolder } from "./unpack.ts";

export interface Gpu {
  readonly handle: Handle;
  readonly name: string;
  readonly freeBytes: number;
  readonly totalBytes: number;
}

let cpuLoaded = false;

/** Loads the CPU module that suits this machine best, or the named `variant`. A build from source has only one. */
export function loadCpuBackend(variant?: string): void {
  const path = variant === undefined ? "" : join(coreFolder(), `libggml-cpu-${variant}.so`);
  cpuLoaded ||= native().pl_backend_load_cpu(cString(coreFolder()), cString(path));
  if (!cpuLoaded) throw failure(`No CPU back end in ${coreFolder()} runs on this machine`);
}

/** The toolkit's own installer does not add its folder to the loader's path. */
function openCudaLibrary(name: string): boolean {
  const homes = [process.env.CUDA_HOME, "/usr/local/cuda", "/usr/local/cuda-13"].filter((home) => home !== undefined);
  return [name, ...homes.map((home) => join(home, "lib64", name))].some((path) =>
    native().pl_library_open(cString(path)),
  );
}

/** Says why the executable's own CUDA back end cannot be loaded, if it cannot. */
function loadOwnCuda(): string | undefined {
  if (!native().pl_library_open(cString("libcuda.so.1"))) {
    return existsSync("/proc/driver/nvidia")
      ? "the NVIDIA driver's libcuda.so.1 is missing; in a container, pass --gpus all"
      : "no NVIDIA driver (libcuda.so.1); with an NVIDIA GPU, install driver 580 or later";
  }
  const folder = libraryFolder("cuda");
  if (folder === undefined) return "this build has no CUDA back end; build it again without --no-cuda";
  // A back end that was compiled from source may link another version, so only a failed load makes these a fault.
  const missing = ["libcudart.so.13", "libcublas.so.13"].filter((name) => !openCudaLibrary(name));
  if (native().pl_backend_load(cString(join(folder, "libggml-cuda.so")))) return undefined;
  if (missing.length === 0) return failure("the CUDA back end did not load").message;
  return `${missing.join(" and ")} not found; install the CUDA 13 runtime (package cuda-libraries-13-0), or add its folder to LD_LIBRARY_PATH`;
}

/** Opens our own CUDA kernels, or says why it cannot. PLUMBLINE_CUDA_KERNELS names another library of them. */
export function loadCudaKernels(): string | undefined {
  const path =
    process.env.PLUMBLINE_CUDA_KERNELS || join(libraryFolder("cuda") ?? coreFolder(), "libplumbline-cuda.so");
  if (!existsSync(path)) return "this build lacks its kernels; use a release, or build with --paged-kernels";
  return native().pl_cuda_kernels_open(cString(path)) ? undefined : failure(`${path} did not load`).message;
}

/** The GPUs, or why none can be used and what to do about it. Call it after `loadCpuBackend`. */
export function loadCudaBackend(): Gpu[] | string {
  const library = native();
  // ggml has already loaded any back end that GGML_BACKEND_PATH names.
  const obstacle = library.pl_gpu_count() < 0 ? loadOwnCuda() : undefined;
  if (obstacle !== undefined) return obstacle;
  const count = library.pl_gpu_count();
  if (count <= 0) {
    return `${failure("CUDA found no device").message}; check nvidia-smi (driver 580 or later) and CUDA_VISIBLE_DEVICES`;
  }
  return Array.from({ length: count }, (_, index) => {
    const handle = library.pl_gpu(index);
    const bytes = new Float64Array(2);
    const name = readText((buffer, capacity) => library.pl_gpu_describe(handle, bytes, buffer, capacity)) ?? "GPU";
    const [freeBytes = 0, totalBytes = 0] = bytes;
    return { handle, name, freeBytes, totalBytes };
  });
}
