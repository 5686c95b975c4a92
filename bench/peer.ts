// Builds the peer, llama.cpp's own server and benchmark.
import { join } from "node:path";
import { compileLlama } from "../ffi/build/llama-cpp.ts";

/** llama-server and llama-bench, built from the pinned source for this machine with llama.cpp's usual options. */
export function peerPrograms(): { server: string; bench: string } {
  const options = ["LLAMA_USE_PREBUILT_UI=OFF", "LLAMA_OPENSSL=OFF"];
  const folder = compileLlama("peer", options, ["llama-server", "llama-bench"]);
  return { server: join(folder, "llama-server"), bench: join(folder, "llama-bench") };
}
