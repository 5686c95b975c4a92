// Packing pooling inputs into forward passes.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { PassPlanner } from "../../../../engine/core/pooling/pass-planner.ts";

const inputsOf = (lengths) => lengths.map((length) => ({ tokens: new Array(length).fill(0) }));
const hasEnded = ({ end, tokens }) => end === tokens.length;

test("every input is fed once, in order and within the limits, whatever is cancelled", () => {
  const job = fc.record({
    lengths: fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 12 }),
    cancelAt: fc.option(fc.nat(6)),
  });
  const limits = fc.record({
    tokens: fc.integer({ min: 1, max: 40 }),
    inputs: fc.integer({ min: 1, max: 5 }),
    cells: fc.integer({ min: 40, max: 90 }),
    streams: fc.boolean(),
  });
  const property = fc.property(fc.array(job, { maxLength: 6 }), limits, (jobs, limits) => {
    const held = new Map();
    const planner = new PassPlanner(limits, (slot) => assert.ok(held.delete(slot)));
    const ended = jobs.map(() => []);
    for (const [id, { lengths }] of jobs.entries()) planner.add(id, inputsOf(lengths));
    for (let step = 0; planner.busy; step++) {
      const pass = planner.plan();
      const size = pass.reduce((sum, { start, end }) => sum + end - start, 0);
      assert.ok(size > 0 && (size <= limits.tokens || (!limits.streams && pass.length === 1)));
      for (const stretch of pass) {
        assert.equal(stretch.start, held.get(stretch.slot)?.end ?? 0);
        assert.ok(stretch.slot < limits.inputs && (limits.streams || hasEnded(stretch)));
        held.set(stretch.slot, stretch);
      }
      assert.ok([...held.values()].reduce((sum, { tokens }) => sum + tokens.length, 0) <= limits.cells);
      for (const stretch of pass.filter(hasEnded)) {
        ended[stretch.id].push(stretch.end);
        planner.release(stretch);
      }
      for (const [id, { cancelAt }] of jobs.entries()) if (cancelAt === step) planner.cancel(id);
    }
    assert.equal(held.size, 0);
    for (const [id, { lengths, cancelAt }] of jobs.entries()) {
      assert.deepEqual(ended[id], cancelAt === null ? lengths : lengths.slice(0, ended[id].length));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("jobs share a pass, so a query does not wait for a corpus", () => {
  const planner = new PassPlanner({ tokens: 40, inputs: 8, cells: 40, streams: false }, () => {});
  planner.add(1, inputsOf(new Array(1000).fill(10)));
  planner.add(2, inputsOf([5]));
  assert.deepEqual(
    planner.plan().map(({ id }) => id),
    [1, 2, 1, 1],
  );
});

test("clients take turns, however many jobs each has, and priority goes first under its policy", () => {
  const order = (byPriority) => {
    const planner = new PassPlanner({ tokens: 50, inputs: 8, cells: 50, streams: false }, () => {}, byPriority);
    for (const [id, [client, priority]] of [
      ["a", 0],
      ["a", 0],
      ["a", 0],
      ["b", 0],
      ["c", -1],
    ].entries()) {
      planner.add(
        id,
        inputsOf([10, 10]).map((input) => ({ ...input, origin: { client, request: id, priority } })),
      );
    }
    return planner.plan().map(({ id }) => id);
  };
  assert.deepEqual(
    [order(false), order(true)],
    [
      [0, 3, 4, 1, 3],
      [4, 4, 0, 3, 1],
    ],
  );
});
