// Looks for a device as an engine does when it starts, and reports what it found.

import { writeSync } from "node:fs";
import { SetupError } from "../../common/setup-error.ts";
import { openDriver } from "../../ffi/cuda/driver.ts";
import { type GpuApi, loadGpuBackend } from "../../ffi/devices.ts";
import { loadedPath } from "../../ffi/folder-users.ts";
import { native } from "../../ffi/library.ts";
import { NativeError } from "../../ffi/native-error.ts";
import { type InspectedDevice, type Inspection, inspectionMark } from "../protocol/inspection.ts";
import { cpuQuota } from "./model-loader/cpu-quota.ts";
import { inspectMachine } from "./model-loader/machine.ts";

const libraries: Record<InspectedDevice, readonly string[]> = {
  cpu: ["libggml-cpu"],
  cuda: ["libcuda.so", "libcudart.so", "libcublas.so", "libggml-cuda.so"],
  vulkan: ["libvulkan.so", "libggml-vulkan.so"],
};

function tell(part: Inspection): void {
  writeSync(1, `\n${inspectionMark}${JSON.stringify(part)}\n`);
}

function inspectGpus(api: GpuApi): void {
  const driver = api === "cuda" ? openDriver() : undefined;
  if (typeof driver === "object") tell({ driverCuda: driver.cuda });
  const found = loadGpuBackend(api);
  tell(typeof found === "string" ? { obstacle: found } : { gpus: found.map(({ handle: _, ...gpu }) => gpu) });
}

/** The entry of the process. A driver may crash or hang, so this is not the command's own. */
export function runInspection(device: InspectedDevice): void {
  if (Number.isFinite(cpuQuota())) tell({ cpuQuota: cpuQuota() });
  try {
    native().pl_become_engine();
    const { cores, cpuKernels } = inspectMachine({ device: "cpu", gpus: 1 });
    tell({ threads: cores, kernels: cpuKernels.summary, warnings: cpuKernels.warnings });
    if (device !== "cpu") inspectGpus(device);
  } catch (error) {
    if (!(error instanceof SetupError || error instanceof NativeError)) throw error;
    tell({ obstacle: error.message });
  }
  tell({ libraries: libraries[device].flatMap((name) => loadedPath(name) ?? []) });
}
