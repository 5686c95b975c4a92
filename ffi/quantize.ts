// Quantises a GGUF file with libllama.

import { loadCpuBackend } from "./devices.ts";
import { cString, failure, native } from "./library.ts";

/** The values of `llama_ftype` that need no importance matrix. */
const fileTypes: Readonly<Record<string, number>> = {
  q8_0: 7,
  q6_k: 18,
  q5_k_m: 17,
  q5_k_s: 16,
  q5_1: 9,
  q5_0: 8,
  q4_k_m: 15,
  q4_k_s: 14,
  q4_1: 3,
  q4_0: 2,
  iq4_nl: 25,
  iq4_xs: 30,
  q3_k_l: 13,
  q3_k_m: 12,
  q3_k_s: 11,
  q2_k: 10,
};

export const QUANTIZATIONS: readonly string[] = Object.keys(fileTypes);

/** Writes a quantised copy of a GGUF model. Blocks until it is done. */
export function quantize(source: string, target: string, type: string): void {
  const fileType = fileTypes[type];
  if (fileType === undefined) throw new RangeError(`${type} is not one of ${QUANTIZATIONS.join(", ")}`);
  loadCpuBackend();
  if (!native().pl_quantize(cString(source), cString(target), fileType))
    throw failure(`Cannot quantise ${source} to ${type}`);
}
