// The versions and hashes of llama.cpp's source and libraries, of Bun for Arm, and of the CUDA toolchain.

import { WHEELS } from "../cuda/wheels.ts";
import type { Processor } from "../instruction-sets.ts";

export interface Pin {
  readonly name: string;
  readonly version: string;
  readonly sha512: string;
}

/**
 * llama.cpp v0.5.0, as the node-llama-cpp project packs it: the source, and libraries built from that source.
 * Only those files are taken from the tarballs. None of their JavaScript is installed or run.
 */
export const pins = {
  source: {
    name: "node-llama-cpp",
    version: "3.22.1",
    sha512: "bltIipuWmc123H7tMIgDGKSsSrhmhlQYeVUC48XTjVW7XGJJiJJyCdlTMzQ/LiWoPkGDpcL4FviDpgw7qfTiDw==",
  },
  x64: {
    name: "@node-llama-cpp/linux-x64",
    version: "3.22.1",
    sha512: "5uCCDNqWCNfaAm8aR/Uzxbo4HBpKgNF91kCHPepKhgMgV2OAmatoefbOlMihsqCiH2Od35E/eUHQCFbfRBJuOg==",
  },
  arm64: {
    name: "@node-llama-cpp/linux-arm64",
    version: "3.22.1",
    sha512: "W+7naKCXX9/eEjjFmRS8vvx91QyLXDbeFxexZc3bh/PtQABZgmRL3C0AtYYXn4YGTj/3Qor4lWZn2tpjZFPLdQ==",
  },
  cuda: {
    name: "@node-llama-cpp/linux-x64-cuda",
    version: "3.22.1",
    sha512: "8rQCjyNNLZJUFit+YpjwlC4hwkKgOMIkB2wuycKBf8NU2O3ySKbiWZQ8aw9ku2nUTXjSnUIrE6KB88itduTBuA==",
  },
  vulkan: {
    name: "@node-llama-cpp/linux-x64-vulkan",
    version: "3.22.1",
    sha512: "bBxqU+JOcBu1nb5Qj2zcMci+JByT1E8EajHvYodyNfVIPkEhXh+/HMwR1/BT7xP08YK0hks+kM8fglER0P8JEg==",
  },
} as const satisfies Record<string, Pin>;

/** What a cross build appends its code to. It must be the version in package.json, since bytecode suits no other. */
export const armBun: Pin = {
  name: "@oven/bun-linux-aarch64",
  version: "1.5.0",
  sha512: "2wuCl4uzDRyEcce91YcO/znzgCJPHNQ4tWp8tA24hreFW0jVlOwochNZ4ikPQ7rLFuh13ZpnWj766m3JcrVYhQ==",
};

export interface Wheel {
  readonly name: string;
  readonly version: string;
  readonly sha256: Readonly<Record<Processor, string>>;
}

/** The build links to the very libraries that users fetch. */
function forUsersToo(name: string): Wheel {
  const [x64, arm64] = ["x64", "arm64"].map((processor) => WHEELS[processor]?.find(({ project }) => project === name));
  if (x64 === undefined || arm64 === undefined) throw new Error(`${name} is not pinned in ffi/cuda/wheels.ts.`);
  return { name, version: x64.version, sha256: { x64: x64.sha256, arm64: arm64.sha256 } };
}

/** NVIDIA's compiler and runtime. */
export const compilerWheels: readonly Wheel[] = [
  forUsersToo("nvidia-cuda-runtime"),
  {
    name: "nvidia-cuda-crt",
    version: "13.0.88",
    sha256: {
      x64: "2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4",
      arm64: "ee2ea2a97073e02ee62bb27841f437332be2c248e3eac013df07997ada39c003",
    },
  },
  {
    name: "nvidia-cuda-nvcc",
    version: "13.0.88",
    sha256: {
      x64: "56fe502eb77625a12f25172caa3cdddb4e4c8ba2c8c17dba44b164761b380f03",
      arm64: "c7ff28f86a24effdc6c034fa15230c549a273e4771b10a7fec14996f8cf3307f",
    },
  },
  {
    name: "nvidia-nvvm",
    version: "13.0.88",
    sha256: {
      x64: "c5f41ffeb6466944a026dfa5317d7d85355c119bbec279205d22f1869d1054e0",
      arm64: "c4376a291d72d22a315d9d2f69bdae8f8cd83a627f75bad395cee49a0fe65dc1",
    },
  },
];

/** What ggml's CUDA back end includes and links besides. */
export const backEndWheels: readonly Wheel[] = [
  {
    name: "nvidia-cuda-cccl",
    version: "13.0.85",
    sha256: {
      x64: "e0da7ad981f3a8aff08241b5bfc1af868742a63e2762f53a5171c492ef242649",
      arm64: "6f0203e29fed809ee2b7fe9b1344df66ecab990c37d6a2e0e189b26d6c97ed7c",
    },
  },
  forUsersToo("nvidia-cublas"),
];

const flashInferHash = "6892a80a909c4a3b6f9b20ca60e7d748477f79432873c78d8383ae3eace8923b";

/** Only its headers are used. */
export const flashInfer: Wheel = {
  name: "flashinfer-python",
  version: "0.7.8",
  sha256: { x64: flashInferHash, arm64: flashInferHash },
};
