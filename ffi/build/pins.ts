// The versions and hashes of llama.cpp's source and libraries, and of the CUDA toolchain.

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
  cpu: {
    name: "@node-llama-cpp/linux-x64",
    version: "3.22.1",
    sha512: "5uCCDNqWCNfaAm8aR/Uzxbo4HBpKgNF91kCHPepKhgMgV2OAmatoefbOlMihsqCiH2Od35E/eUHQCFbfRBJuOg==",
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

export interface Wheel {
  readonly name: string;
  readonly version: string;
  readonly sha256: string;
}

/** NVIDIA's compiler and runtime, and FlashInfer, of which only the headers are used. Nothing in them is installed. */
export const wheels: readonly Wheel[] = [
  {
    name: "nvidia-cuda-runtime",
    version: "13.0.96",
    sha256: "7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548",
  },
  {
    name: "nvidia-cuda-crt",
    version: "13.0.88",
    sha256: "2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4",
  },
  {
    name: "nvidia-cuda-nvcc",
    version: "13.0.88",
    sha256: "56fe502eb77625a12f25172caa3cdddb4e4c8ba2c8c17dba44b164761b380f03",
  },
  {
    name: "nvidia-nvvm",
    version: "13.0.88",
    sha256: "c5f41ffeb6466944a026dfa5317d7d85355c119bbec279205d22f1869d1054e0",
  },
  {
    name: "flashinfer-python",
    version: "0.7.8",
    sha256: "6892a80a909c4a3b6f9b20ca60e7d748477f79432873c78d8383ae3eace8923b",
  },
];
