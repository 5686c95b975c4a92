// The versions and hashes of NVIDIA's packages with the libraries that the CUDA back end needs.

import type { RUNTIME_FILES } from "./runtime.ts";

export interface Wheel {
  readonly project: keyof typeof RUNTIME_FILES;
  readonly version: string;
  readonly file: string;
  readonly sha256: string;
  readonly bytes: number;
  /** Of the files that are kept, rounded up. */
  readonly unpackedBytes: number;
}

/** As the packages' metadata names it. */
export const LICENCE = "NVIDIA's End User License Agreement for CUDA (LicenseRef-NVIDIA-Proprietary)";

/** By `process.arch`. */
export const WHEELS: Readonly<Record<string, readonly Wheel[]>> = {
  x64: [
    {
      project: "nvidia-cuda-runtime",
      version: "13.0.96",
      file: "nvidia_cuda_runtime-13.0.96-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
      sha256: "7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548",
      bytes: 2_243_632,
      unpackedBytes: 1e6,
    },
    {
      project: "nvidia-cublas",
      version: "13.1.0.3",
      file: "nvidia_cublas-13.1.0.3-py3-none-manylinux_2_27_x86_64.whl",
      sha256: "ee8722c1f0145ab246bccb9e452153b5e0515fd094c3678df50b2a0888b8b171",
      bytes: 423_133_236,
      unpackedBytes: 596e6,
    },
  ],
  arm64: [
    {
      project: "nvidia-cuda-runtime",
      version: "13.0.96",
      file: "nvidia_cuda_runtime-13.0.96-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl",
      sha256: "ef9bcbe90493a2b9d810e43d249adb3d02e98dd30200d86607d8d02687c43f55",
      bytes: 2_261_060,
      unpackedBytes: 1e6,
    },
    {
      project: "nvidia-cublas",
      version: "13.1.0.3",
      file: "nvidia_cublas-13.1.0.3-py3-none-manylinux_2_27_aarch64.whl",
      sha256: "c86fc7f7ae36d7528288c5d88098edcb7b02c633d262e7ddbb86b0ad91be5df2",
      bytes: 542_851_226,
      unpackedBytes: 692e6,
    },
  ],
};
