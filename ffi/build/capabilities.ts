// Reads a flag's list of CUDA compute capabilities.

import { BuildError } from "./steps.ts";

/** Each may be written as nvcc does, 90, or as nvidia-smi does, 9.0. */
export function capabilitiesIn(flag: string, list: string, least: number): number[] {
  const words = list.split(",").map((word) => word.trim());
  const capabilities = words.map((word) => (/^\d\d?\.?\d$/.test(word) ? Number(word.replace(".", "")) : 0));
  if (capabilities.every((capability) => capability >= least)) return [...new Set(capabilities)];
  throw new BuildError(`${flag} is "${list}", but takes all, or compute capabilities from ${least}, as in 80,90.`);
}
