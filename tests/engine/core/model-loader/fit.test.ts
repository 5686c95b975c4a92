// The searches for the KV cache's size and for how much to offload.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { cellStep, fits, largestCache, lowestLevel } from "../../../../engine/core/model-loader/fit.ts";

test("the chosen cache fits on every device, and is nearly the largest that does", () => {
  const device = fc.record({ room: fc.integer({ min: 0, max: 1e9 }), perCell: fc.integer({ min: 1, max: 20_000 }) });
  const [least, most] = [8 * cellStep, 1024 * cellStep];
  const property = fc.property(fc.array(device, { minLength: 1, maxLength: 3 }), (devices) => {
    const measure = (cells) => devices.map(({ room, perCell }) => room - cells * perCell);
    const largest = Math.min(most, ...devices.map(({ room, perCell }) => room / perCell));
    const cells = largestCache(measure, least, most);
    if (largest < least) return assert.equal(cells, undefined);
    assert.ok(fits(measure(cells)) && cells % cellStep === 0 && cells >= 0.97 * largest - cellStep);
  });
  fc.assert(property, { seed: 1 });
});

test("a cache that cannot even be allocated is halved until one can", () => {
  const cells = largestCache((count) => [count > 10_000 ? -Infinity : 1], cellStep, 1024 * cellStep);
  assert.ok(cells > 4000 && cells <= 10_000);
});

test("no more of a model leaves the GPU than must", () => {
  const property = fc.property(fc.integer({ min: 1, max: 200 }), fc.integer({ min: 1, max: 220 }), (last, needed) => {
    assert.equal(
      lowestLevel(last, (level) => level >= needed),
      needed <= last ? needed : undefined,
    );
  });
  fc.assert(property, { seed: 1 });
});
