// Runs a model before its first request. That pages the weights in, and shows that it runs.

import type { Context } from "../../../ffi/context.ts";
import type { Model } from "../../../ffi/model.ts";
import { paddedSize } from "../scheduler/batch.ts";

/** A GPU has other kernels for each size of batch, and loads or even compiles them on first use. */
function sizesOnGpu({ lookup, shape: { rows } }: Context, { recurrent }: Model): number[] {
  // A recurrent model's graphs also depend on its slots.
  if (lookup !== "paged" || recurrent) return [512, 32, 16, 8, 4, 2, 1];
  const padded = new Set(Array.from({ length: rows }, (_, less) => Math.min(rows, paddedSize(rows - less))));
  // The second step of a size captures its graph.
  return [512, ...[...padded].flatMap((size) => [size, size])];
}

export function warmUp(context: Context, model: Model, onGpu: boolean): void {
  const { batch, rows, longest } = context.shape;
  for (const size of onGpu ? sizesOnGpu(context, model) : [1]) {
    if (size > Math.min(batch, Math.max(longest, rows))) continue;
    const first = size > rows ? size - 32 : 0;
    for (let position = 0; position < size; position++) context.feed(0, 0, position, position >= first);
    context.decode();
    context.wait();
    context.remove(0, 0);
  }
}
