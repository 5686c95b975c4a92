// Reads `g_idx`, which gives each column's group where a weight was quantised in order of activation.

import { SetupError } from "../../../common/setup-error.ts";
import type { IntegerWeights } from "../tensors/integers.ts";
import { withScratch } from "../tensors/scratch.ts";
import type { Reading } from "./reading.ts";
import { readIntegers, type TensorEntry } from "./safetensors.ts";

export function columnGroups(
  entry: TensorEntry | undefined,
  width: number,
  groups: number,
  { integers, isRehearsal }: Reading,
): Pick<IntegerWeights, "groupSize" | "groupOf"> {
  // A row's last group may be cut, and then only the config has its size.
  const groupSize =
    integers?.groupSizes.find((size) => Math.ceil(width / size) === groups) ?? Math.ceil(width / groups);
  if (!entry || groups === 1) return { groupSize };
  const groupOf = (): Int32Array => readIntegers(entry);
  if (isRehearsal) return integers?.isShuffled ? { groupSize, groupOf } : { groupSize };
  return withScratch(() => {
    const order = groupOf();
    // compressed-tensors fills one that it has not used with -1.
    if (order.every((group) => group === -1)) return { groupSize };
    if (order.length !== width || order.some((group) => group < 0 || group >= groups)) {
      throw new SetupError(
        `The checkpoint is damaged: ${entry.name} does not put ${width} columns in ${groups} groups.`,
      );
    }
    return order.every((group, at) => group === Math.floor(at / groupSize)) ? { groupSize } : { groupSize, groupOf };
  });
}
