// The n-gram drafter, and the costs by which extra tokens join a step.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fillBatch } from "../../../../engine/core/scheduler/batch.ts";
import { CostModel } from "../../../../engine/core/scheduler/cost-model.ts";
import { NgramDrafter } from "../../../../engine/core/spec-decode/ngram-drafter.ts";

const range = (start, end) => Array.from({ length: end - start }, (_, index) => start + index);

function drafterAfter(prompt, generated) {
  const tokens = [...prompt];
  const drafter = new NgramDrafter(tokens, { shortest: 2, longest: 32 });
  for (const token of generated) {
    tokens.push(token);
    drafter.advance();
  }
  return drafter;
}

test("a passage that is being copied is drafted further and further ahead", () => {
  const ahead = (copied) => drafterAfter(range(1, 300), range(1, copied)).draft(48, 0.3).tokens;
  assert.deepEqual(ahead(2), []);
  assert.ok(ahead(10).length < ahead(30).length);
  assert.deepEqual(ahead(150), range(150, 198));
});

test("drafting backs off after misses, and comes back when guesses would have hit", () => {
  const misleading = range(0, 30).flatMap((n) => [1, 2, 3, 1000 + n]);
  assert.deepEqual(drafterAfter(range(1, 100), [...misleading, 1, 2, 3]).draft(8, 0.6).tokens, []);
  assert.deepEqual(drafterAfter(range(1, 100), [...misleading, ...range(1, 60)]).draft(4, 0.6).tokens, range(60, 64));
});

const feed = (tokens, decoding) => ({ start: 0, end: tokens, draft: [], decoding });

test("the prompt budget follows the measured cost of a prompt token", () => {
  const budgetAt = (tokenMs) => {
    const costs = new CostModel({ tile: 16, reshapeCost: 0, unnoticedMs: 100 });
    costs.observe([feed(1, true)], 20);
    costs.observe([feed(1, true), feed(100, false)], 20 + 100 * tokenMs);
    return costs.prefill(1);
  };
  // Seven plain steps of 20 ms, in whole tiles that also hold the decoder's token.
  assert.deepEqual([0.25, 0.5, 1000].map(budgetAt), [559, 271, 31]);
});

test("forced tokens go in one step only where that is quicker than one at a time", () => {
  const costs = new CostModel({ tile: 16, reshapeCost: 0, unnoticedMs: 100 });
  costs.observe([feed(1, true)], 7);
  costs.observe([feed(100, false)], 150);
  for (let step = 0; step < 20; step++) costs.observe([feed(2, true)], 18);
  const fed = (pending) => {
    const sequence = {
      tokens: range(0, pending),
      firstLogits: pending - 1,
      draft: () => ({ tokens: [], expected: 0 }),
    };
    const running = { sequence, entry: { slot: 0, tokens: [] }, breakpoints: new Set(), decoding: true };
    return fillBatch([running], { sequences: 1, tokens: 64, rows: 8, draft: 0 }, costs, 100)[0].end;
  };
  assert.deepEqual([2, 6].map(fed), [1, 6]);
});
