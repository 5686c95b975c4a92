// Reads the value of `--quantization`.

import { SetupError } from "../common/setup-error.ts";
import { QUANTIZATIONS } from "../ffi/quantize.ts";

/** What `--quantization` asks for: new precision from libllama, or only vLLM's name for what the checkpoint is. */
export interface Quantization {
  readonly type: string | null;
  readonly method?: string;
  readonly widensFp8?: boolean;
}

/** Keeps FP8 weights in 16 bits. */
export const WIDE_FP8 = "bf16";

const METHODS =
  /^(modelopt(_\w+)?|(auto_)?(awq|gptq)(_marlin)?|moe_wna16|compressed-tensors|fp8|fbgemm_fp8|(gpt_oss_)?mxfp4|nvfp4|gguf)$/;

export function parseQuantization(typed: string | undefined): Quantization {
  const value = typed?.trim().toLowerCase() || "none";
  if (value === "none") return { type: null };
  if (QUANTIZATIONS.includes(value)) return { type: value };
  if (value === WIDE_FP8) return { type: null, widensFp8: true };
  if (METHODS.test(value)) return { type: null, method: value };
  throw new SetupError(
    `--quantization ${typed} is not supported. Choose one of ${QUANTIZATIONS.join(", ")}, ` +
      "or leave the flag out to serve the checkpoint at its own precision.",
  );
}

/** A warning, if the flag names a method that is not the checkpoint's. vLLM would quantise on loading, or fail. */
export function methodWarning({ method }: Quantization, actual: string | null): string[] {
  const isIntegers = method === "moe_wna16" && (actual === "awq" || actual === "gptq");
  if (!method || isIntegers || (actual && method.includes(actual))) return [];
  return [
    `--quantization ${method} has no effect: this model is served at its own precision (${actual ?? "unquantised"}). ` +
      "To quantise a model, use a type such as q8_0.",
  ];
}
