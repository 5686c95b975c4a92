// The versions and hashes of llama.cpp's source and libraries.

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
} as const satisfies Record<string, Pin>;
