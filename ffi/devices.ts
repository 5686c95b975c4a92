// Loads ggml's CPU, CUDA and Vulkan back ends, and lists the GPUs.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { openDriver } from "./cuda/driver.ts";
import { loadRuntime } from "./cuda/runtime.ts";
import { loadedPath } from "./folder-users.ts";
import { coreFolder, cString, failure, native, readText, takeComplaint } from "./library.ts";
import type { Handle } from "./symbols.ts";
import { hasPart, libraryFolder } from "./unpack.ts";

export type GpuApi = "cuda" | "vulkan";

export interface Gpu {
  readonly handle: Handle;
  readonly api: GpuApi;
  readonly name: string;
  readonly freeBytes: number;
  readonly totalBytes: number;
  /** Whether its memory is the host's, as on a GB10 or an integrated GPU. */
  readonly sharesMemory: boolean;
}

let cpuLoaded = false;

/** Loads the CPU module that suits this machine best, or the named `variant`. A build from source has only one. */
export function loadCpuBackend(variant?: string): void {
  if (cpuLoaded) return;
  const folder = coreFolder();
  const path = variant === undefined ? "" : join(folder, `libggml-cpu-${variant}.so`);
  cpuLoaded = native().pl_backend_load_cpu(cString(folder), cString(path));
  if (!cpuLoaded) throw failure(`No CPU back end in ${folder} runs on this machine`);
}

function loadBackend(api: GpuApi): boolean {
  return native().pl_backend_load(cString(join(libraryFolder(api) ?? coreFolder(), `libggml-${api}.so`)));
}

function listGpus(api: GpuApi): Gpu[] {
  const library = native();
  return Array.from({ length: Math.max(0, library.pl_gpu_count()) }, (_, index) => {
    const handle = library.pl_gpu(index);
    const facts = new Float64Array(3);
    const name = readText((buffer, capacity) => library.pl_gpu_describe(handle, facts, buffer, capacity)) ?? "GPU";
    const [freeBytes = 0, totalBytes = 0, integrated] = facts;
    return { handle, api, name, freeBytes, totalBytes, sharesMemory: integrated === 1 };
  });
}

/** Says why the executable's own CUDA back end cannot be used, if it cannot. */
function loadOwnCuda(): string | undefined {
  const driver = openDriver();
  if (typeof driver === "string") return driver;
  if (!hasPart("cuda")) {
    const how = process.arch === "x64" ? "without --cpu-only" : "with --cuda-backend, such as 121 for a GB10";
    return `this build has no CUDA back end; use the full release, or build ${how}`;
  }
  if (driver.fault !== undefined) return driver.fault;
  // A back end that was compiled from source may link another version, so only its own load shows what it needs.
  const obstacle = driver.tooOld ?? loadRuntime();
  if (!loadBackend("cuda")) {
    const { message } = failure("the CUDA back end did not load");
    return obstacle ?? message;
  }
  if (driver.tooOld === undefined || loadedPath("libcudart.so.13") === undefined) return undefined;
  takeComplaint();
  return driver.tooOld;
}

/** Opens our own CUDA kernels, or says why it cannot. PLUMBLINE_CUDA_KERNELS names another library of them. */
export function loadCudaKernels(): string | undefined {
  const path =
    process.env.PLUMBLINE_CUDA_KERNELS || join(libraryFolder("cuda") ?? coreFolder(), "libplumbline-cuda.so");
  if (!existsSync(path)) return "this build lacks its kernels; use a release, or build with --paged-kernels";
  return native().pl_cuda_kernels_open(cString(path)) ? undefined : failure(`${path} did not load`).message;
}

function cudaGpus(): Gpu[] | string {
  // ggml has already loaded any back end that GGML_BACKEND_PATH names.
  const obstacle = native().pl_gpu_count() < 0 ? loadOwnCuda() : undefined;
  if (obstacle !== undefined) return obstacle;
  const gpus = listGpus("cuda");
  if (gpus.length > 0) return gpus;
  return `${failure("CUDA found no device").message}; check nvidia-smi (driver 580 or later) and CUDA_VISIBLE_DEVICES`;
}

function vulkanGpus(): Gpu[] | string {
  if (!hasPart("vulkan"))
    return "this build has no Vulkan back end; use the full release for x64, or build there without --cpu-only";
  if (!native().pl_library_open(cString("libvulkan.so.1"))) {
    return "Vulkan's loader, libvulkan.so.1, is missing; install it and a driver, such as the packages libvulkan1 and mesa-vulkan-drivers";
  }
  const isLoaded = loadBackend("vulkan");
  // Without a driver the back end gives up, and does not say why.
  const complaint = takeComplaint().split("\n")[0] ?? "";
  if (!isLoaded && complaint.includes("failed to load")) return `the Vulkan back end did not load: ${complaint}`;
  const gpus = isLoaded ? listGpus("vulkan") : [];
  // A laptop may list its integrated GPU before its better one.
  if (gpus.length > 0) return gpus.sort((a, b) => Number(a.sharesMemory) - Number(b.sharesMemory));
  const chosen = process.env.GGML_VK_VISIBLE_DEVICES;
  return chosen === undefined
    ? "Vulkan found no GPU; install a driver for Vulkan 1.2, such as the package mesa-vulkan-drivers, and check that this user can open /dev/dri/renderD128 (in a container, pass --device /dev/dri)"
    : `Vulkan found no GPU with GGML_VK_VISIBLE_DEVICES=${JSON.stringify(chosen)}; unset it, or give a number from vulkaninfo --summary`;
}

/** The GPUs, or why none can be used and what to do about it. Call it after `loadCpuBackend`, for one API a process. */
export function loadGpuBackend(api: GpuApi): Gpu[] | string {
  return api === "cuda" ? cudaGpus() : vulkanGpus();
}
