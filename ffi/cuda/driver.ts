// Asks NVIDIA's driver for its version and its first GPU, and says what to do if they will not serve.

import { existsSync } from "node:fs";
import { bindLoaded } from "../bind.ts";
import { cString, native } from "../library.ts";

export interface Driver {
  /** The latest CUDA that it runs, such as 12.4. */
  readonly cuda: string;
  /** Why nothing can run on it. */
  readonly fault?: string;
  /** Why CUDA 13 cannot, though a back end that was compiled with CUDA 12 may. */
  readonly tooOld?: string;
}

const LIBRARY = "libcuda.so.1";
const LEAST_VERSION = 13_000;
const LEAST_CAPABILITY = 7.5;
const CAPABILITY_ATTRIBUTES = [75, 76];

/** By the `CUresult` of `cuInit`. */
const FAULTS: Readonly<Record<number, string>> = {
  34: "libcuda.so.1 is the toolkit's stub, and not the driver's; take the stubs folder out of LD_LIBRARY_PATH",
  100: "CUDA found no device; check nvidia-smi and CUDA_VISIBLE_DEVICES",
  101: "CUDA was given a device that does not exist; check CUDA_VISIBLE_DEVICES",
  802: "the GPUs are not ready; on a machine with NVSwitch, start nvidia-fabricmanager",
  803: "libcuda.so.1 does not match the kernel's NVIDIA module; reboot if the driver was just upgraded, and take any CUDA compat folder out of LD_LIBRARY_PATH",
  804: "this GPU cannot use cuda-compat; take its folder out of LD_LIBRARY_PATH, and install driver 580 or later",
};

/** Or why there is none. */
export function openDriver(): Driver | string {
  if (!native().pl_library_open(cString(LIBRARY))) {
    return existsSync("/proc/driver/nvidia")
      ? "the NVIDIA driver's libcuda.so.1 is missing; in a container, pass --gpus all"
      : "no NVIDIA driver (libcuda.so.1); with an NVIDIA GPU, install driver 580 or later";
  }
  const { cuDriverGetVersion, cuInit, cuDeviceGet, cuDeviceGetAttribute } = bindLoaded(LIBRARY, {
    cuDriverGetVersion: ["buffer"],
    cuInit: ["i32"],
    cuDeviceGet: ["buffer", "i32"],
    cuDeviceGetAttribute: ["buffer", "i32", "i32"],
  });
  const ask = (call: (out: Int32Array) => number): number => {
    const out = new Int32Array(1);
    call(out);
    return out[0] ?? 0;
  };
  const version = ask(cuDriverGetVersion);
  const cuda = `${Math.floor(version / 1000)}.${Math.floor((version % 1000) / 10)}`;
  const status = cuInit(0);
  if (status !== 0) {
    const unknown = `the NVIDIA driver did not start (CUDA error ${status}); check nvidia-smi, and that the nvidia_uvm module is loaded`;
    return { cuda, fault: FAULTS[status] ?? unknown };
  }
  const device = ask((out) => cuDeviceGet(out, 0));
  const capability = CAPABILITY_ATTRIBUTES.map((each) => ask((out) => cuDeviceGetAttribute(out, each, device))).join(
    ".",
  );
  // No newer driver helps such a GPU.
  if (Number(capability) < LEAST_CAPABILITY) {
    const tooOld = `the GPU has compute capability ${capability}, and CUDA 13 needs ${LEAST_CAPABILITY}; build with --from-source and CUDA 12, or try --device vulkan`;
    return { cuda, tooOld };
  }
  if (version >= LEAST_VERSION) return { cuda };
  const tooOld = `the NVIDIA driver runs CUDA ${cuda}, and 13.0 is needed; install driver 580 or later, or on a data-centre GPU install cuda-compat-13-0 and add /usr/local/cuda-13.0/compat to LD_LIBRARY_PATH, or build with --from-source and CUDA 12`;
  return { cuda, tooOld };
}
