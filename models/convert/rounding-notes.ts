// Says where a converted model's weights are not exactly the checkpoint's.

import type { Rounding, Tensor } from "./tensors/tensor.ts";

const CAUSES: Readonly<Record<Rounding, string>> = {
  fp8: "FP8 weights are rounded to Q8_0, since the engine has no FP8. --quantization bf16 gives them 16 bits",
  offsets: "4-bit weights with zero points become Q4_1, which rounds each group's offset by under 0.01 of a step",
  order:
    "Weights that were quantised in order of activation (desc_act, actorder) are rounded to Q8_0, at 8.5 bits each",
  groups: "Weights whose groups are not a multiple of 32 are rounded to Q8_0",
  zeros: "8-bit weights with zero points are rounded to Q8_0",
  moved: "Weights whose blocks of 32 cannot be rearranged whole are rounded to Q8_0",
  mixed: "Experts that differ in precision within a layer are rounded to Q8_0",
  rows: "Quantised weights whose rows are not a multiple of 32 are widened to BF16",
};

/** Such as `attn_q, ffn_up`. */
export function kindsOf(names: readonly string[]): string {
  return [...new Set(names.map((name) => name.split(".").at(-2)))].join(", ");
}

export function roundingNotes(named: Readonly<Record<string, Tensor | undefined>>): string[] {
  const names = Object.keys(named).filter((name) => named[name]?.rounding);
  const byCause = Map.groupBy(names, (name) => named[name]?.rounding as Rounding);
  return [...byCause].map(([cause, names]) =>
    cause === "fp8" || cause === "offsets" ? `${CAUSES[cause]}.` : `${CAUSES[cause]}: ${kindsOf(names)}.`,
  );
}
