// The mask of allowed tokens and banned phrases, against plain sets.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { TokenFilter } from "../../../../engine/core/structured-output/token-filter.ts";
import { SEED } from "../../../support/fuzz.ts";

const SIZE = 70;
const ALL = [...Array(SIZE).keys()];
/** Few enough to collide, and on both sides of a word's edge. */
const token = fc.constantFrom(0, 31, 32, 69);
const some = fc.option(fc.array(token, { minLength: 1, maxLength: 4 }), { nil: undefined });

function maskOf(tokens) {
  const mask = new Uint32Array(3);
  for (const each of tokens) mask[each >>> 5] |= 1 << (each & 31);
  return mask;
}

function due(allowed = ALL, banned, generated, grammar = ALL) {
  const narrowed = (tokens, keeps) => (tokens.some(keeps) ? tokens.filter(keeps) : tokens);
  const completes = (next) => banned.some((phrase) => `${[...generated, next].slice(-phrase.length)}` === `${phrase}`);
  return narrowed(
    narrowed(grammar, (each) => allowed.includes(each)),
    (each) => !completes(each),
  );
}

test("each step's mask is the grammar's, narrowed by each rule that leaves a token", () => {
  const phrases = fc.array(fc.array(token, { minLength: 1, maxLength: 3 }), { maxLength: 6 });
  const holds = (allowed, banned, prompt, steps) => {
    const [filter, generated] = [new TokenFilter(SIZE, { allowed, banned }), []];
    for (const [grammar, next] of steps) {
      const mask = filter.mask([...prompt, ...generated], prompt.length, grammar && maskOf(grammar));
      assert.deepEqual(mask, maskOf(due(allowed, banned, generated, grammar)));
      generated.push(next);
    }
  };
  const property = fc.property(
    some,
    phrases,
    fc.array(token, { minLength: 1 }),
    fc.array(fc.tuple(some, token)),
    holds,
  );
  fc.assert(property, { seed: SEED, numRuns: 500 });
});
