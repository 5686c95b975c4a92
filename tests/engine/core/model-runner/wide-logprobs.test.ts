// Long lists and ranks, against a sort of the whole row.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { likeliest, rankOf } from "../../../../engine/core/model-runner/wide-logprobs.ts";
import { SEED } from "../../../support/fuzz.ts";

test("the likeliest tokens and every rank follow one order, with ties and masked tokens", () => {
  const logits = fc.array(fc.oneof(fc.integer({ min: -4, max: 4 }), fc.constant(-Infinity)), {
    minLength: 1,
    size: "large",
  });
  const holds = (values, count) => {
    const row = Float32Array.from(values);
    const order = [...row.keys()].sort((a, b) => (row[a] === row[b] ? a - b : row[b] - row[a]));
    assert.deepEqual(likeliest(row, count), order.slice(0, count));
    assert.deepEqual(
      order.map((token) => rankOf(row, token)),
      order.map((_, place) => place + 1),
    );
  };
  fc.assert(fc.property(logits, fc.integer({ min: 1, max: 60 }), holds), { seed: SEED });
});
