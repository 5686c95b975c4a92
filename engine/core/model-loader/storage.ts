// Decides whether weights that run on the CPU are copied into private memory, or mapped from their file.

import type { Storage } from "../../../ffi/model.ts";
import type { Machine } from "./machine.ts";

/** Beside a copy there must be room for a small KV cache, the work buffers and the server. */
const leastSpare = 2 ** 30;
const mostCopiedShare = 0.85;
/** With ggml's kernels a copy only gains huge pages, a tenth of decode time, which is not worth a slow start. */
const largestPlainCopy = 2 * 2 ** 30;

/**
 * Packed weights cannot be mapped, and unlike mapped pages they cannot be dropped when memory runs short. So a model
 * that does not `fit` is mapped as it is, and even one that is larger than memory runs.
 */
export function storageOnCpu(
  bytes: number,
  { freeBytes, cpuKernels: { packs } }: Pick<Machine, "freeBytes" | "cpuKernels">,
): Storage & { readonly fits: boolean } {
  const fits = bytes <= Math.max(freeBytes / 2, freeBytes * mostCopiedShare - leastSpare);
  if (!fits) return { fits, how: "mapped", ggmlRepacks: false };
  if (packs) return { fits, how: "packed", ggmlRepacks: false };
  return { fits, how: bytes <= Math.min(largestPlainCopy, freeBytes / 4) ? "copied" : "mapped", ggmlRepacks: true };
}
