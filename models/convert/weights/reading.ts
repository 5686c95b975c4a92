// What reading a weight needs besides its own entries.

import type { IntegerScheme } from "../../checkpoint/precision.ts";
import type { TensorEntry } from "./safetensors.ts";

/** Gives the weight's entry that has this suffix, if there is one. */
export type Lookup = (suffix: string) => TensorEntry | undefined;

export interface Reading {
  readonly integers?: IntegerScheme;
  /** Whether FP8 becomes BF16, in place of Q8_0. */
  readonly widensFp8?: boolean;
  /** Whether the shards have only their headers. `integers` then tells what the entries' values would have. */
  readonly isRehearsal?: boolean;
  /** Hears of each scale that F16 does not hold exactly. */
  readonly onRoundedScale?: (scale: number) => void;
}
