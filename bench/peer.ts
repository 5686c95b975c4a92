// Builds the peer, llama.cpp's own server and benchmark.
import { join } from "node:path";
import { compileLlama } from "../ffi/build/llama-cpp.ts";
import { root } from "../ffi/build/steps.ts";
import { hasFlag } from "./machine.ts";

/** What ggml's `haswell` module is built with. */
const avx2Options = ["NATIVE=OFF", "SSE42=ON", "AVX=ON", "F16C=ON", "FMA=ON", "AVX2=ON", "BMI2=ON"];

/** llama-server and llama-bench, from the pinned source with llama.cpp's usual options, for this machine or for AVX2. */
export function peerPrograms(onlyAvx2 = false): { server: string; bench: string } {
  const options = ["LLAMA_USE_PREBUILT_UI=OFF", "LLAMA_OPENSSL=OFF"];
  if (onlyAvx2) options.push(...avx2Options.map((option) => `GGML_${option}`));
  else if (hasFlag("amx_tile")) options.push(`CMAKE_CXX_FLAGS=-include "${join(root, "bench/tile-config.h")}"`);
  const folder = compileLlama(onlyAvx2 ? "peer-avx2" : "peer", options, ["llama-server", "llama-bench"]);
  return { server: join(folder, "llama-server"), bench: join(folder, "llama-bench") };
}
