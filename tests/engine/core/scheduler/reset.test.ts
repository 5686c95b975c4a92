// Resetting the prefix cache, and what the scheduler counts, on a fake KV cache.

import assert from "node:assert/strict";
import { test } from "node:test";
import { run, sequenceOf, simulation } from "./simulation.ts";

for (const stateful of [false, true]) {
  for (const idleCells of [0, 1000]) {
    const where = `${stateful ? "checkpoints and " : ""}${idleCells > 0 ? "idle cells" : "swapped cells"}`;

    test(`a reset frees ${where}, and the cache then fills again`, () => {
      const { serve, cache, memory, scheduler } = simulation({ stateful, idleCells });
      const cachedOf = (base) => serve(sequenceOf(run(base, 40), 3))[0].cached;
      assert.deepEqual([1, 2, 1].map(cachedOf), [0, 0, 39]);
      assert.deepEqual([scheduler.stats.prefixHits, scheduler.stats.swapHits], [39, idleCells > 0 ? 0 : 39]);
      cache.reset();
      assert.deepEqual([memory.cells.size, memory.liveSnapshots.size], [0, 0]);
      assert.deepEqual([2, 1, 1].map(cachedOf), [0, 0, 39]);
    });
  }

  test(`a sequence${stateful ? " with a state" : ""} runs on through a reset, and leaves nothing behind`, () => {
    const { add, step, finish, cache, memory } = simulation({ stateful });
    const running = add(sequenceOf(run(1, 40), 20));
    step();
    cache.reset();
    const later = add(sequenceOf(run(1, 40), 1));
    step();
    assert.equal(later.cached, 0);
    while (later.tokens.length < later.goal) step();
    cache.reset();
    finish();
    assert.equal(running.tokens.length, 60);
    assert.deepEqual([memory.computed, memory.cells.size, memory.liveSnapshots.size], [59 + 40, 0, 0]);
  });
}

test("sequences that wait for another's prefill are deferred, and each step's tokens are counted", () => {
  const { add, step, finish, scheduler, memory } = simulation();
  for (let copies = 0; copies < 3; copies++) add(sequenceOf(run(1, 200), 2));
  step();
  assert.deepEqual([scheduler.stats.running, scheduler.stats.deferred], [1, 2]);
  // The first step has 64 tokens, which is the fifth bound.
  assert.deepEqual(scheduler.stats.stepTokens, { counts: [0, 0, 0, 0, 1], sum: 64 });
  finish();
  assert.deepEqual([scheduler.stats.deferred, scheduler.stats.stepTokens.sum], [0, memory.computed]);
});

test("each sequence's preemptions add up to the counter", () => {
  const { serve, scheduler } = simulation({ cells: 128 });
  serve(...[1, 2, 3].map((base) => sequenceOf(run(base, 20), 100)));
  const { preemptions, timesPreempted } = scheduler.stats;
  assert.ok(preemptions > 0);
  assert.deepEqual([timesPreempted.sum, timesPreempted.counts.reduce((a, b) => a + b)], [preemptions, 3]);
});
