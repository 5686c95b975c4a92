// The limits on a request's work count the work, and never the time.

import assert from "node:assert/strict";
import { it } from "node:test";
import { LIMITS } from "../../../engine/grammar/limits.ts";
import { makeModel, refusal, SLOW } from "../chat/support.ts";
import { allows, droppedFrom, grammarOf, json, vocabulary } from "./support.ts";

const withPatterns = (length, pattern) => ({
  properties: Object.fromEntries(Array.from({ length }, (_, index) => [index, { pattern: pattern(index) }])),
  additionalProperties: false,
});

it("a busy machine gives the same grammar", SLOW, () => {
  const checkGrammar = (lark) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
    return vocabulary.checkGrammar(lark);
  };
  const { format } = makeModel(vocabulary, undefined, { checkGrammar });
  for (const strict of [true, false]) {
    const wanted = json(
      withPatterns(18, (index) => `^${index}$`),
      strict,
    );
    assert.equal(format.rawGrammar(wanted).grammar, grammarOf(wanted));
    assert.deepEqual([allows(wanted, '{"17":"17"}'), allows(wanted, '{"17":"x"}')], [true, false]);
  }
});

it("a schema with more patterns than the limit is refused when strict, and drops them when loose", SLOW, () => {
  assert.deepEqual(droppedFrom(json(withPatterns(LIMITS.checks, (index) => `^${index}$`))), []);
  const schema = withPatterns(LIMITS.checks + 1, (index) => `^${index}$`);
  refusal(() => grammarOf(json(schema)), /too many of "pattern".*the limit is 400/);
  assert.deepEqual([allows(json(schema, false), '{"0":"x"}'), allows(json(schema, false), '{"x":"x"}')], [true, false]);
  assert.equal(droppedFrom(json(schema, false)).length, LIMITS.checks + 1);
});

it("costly patterns stop being compiled long before that limit", SLOW, () => {
  let checks = 0;
  const checkGrammar = (lark) => {
    checks++;
    return vocabulary.checkGrammar(lark);
  };
  const { format } = makeModel(vocabulary, undefined, { checkGrammar });
  // The first width fits llguidance's fuel alone but not in a batch, and the second does not fit at all.
  for (const width of [150, 900]) {
    checks = 0;
    const schema = withPatterns(
      300,
      (index) => `^(?=[ab]*a[ab]{${width}}${index}$)(?=[ab]*b[ab]{${width + 1}}${index}$)`,
    );
    refusal(() => format.rawGrammar(json(schema)), /too costly to compile|cannot be enforced/);
    assert.equal(format.rawGrammar(json(schema, false)).dropped.length, 300);
    assert.ok(checks < 40, `${checks} checks`);
  }
});
