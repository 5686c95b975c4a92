// A draft model changes no answer, has its guesses accepted where they are right, and stops where they are not.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { loadModel } from "../../../../engine/core/model-loader/load.ts";
import { engineDefaults, engineFor, greedy, jobOf, plain, reckless, tinyModels } from "../../../support/in-process.ts";
import { writeTinyGguf } from "../../../support/tiny-checkpoint.ts";

const SLOW = { timeout: 120_000 };
const tiny = tinyModels();
const letters = (seed, length) =>
  fc.sample(fc.integer({ min: 97, max: 122 }), { seed, numRuns: length, unbiased: true });
const textsOf = (results) => results.map(({ tokens }) => Buffer.from(tokens).toString());
/** No earlier text is this long, so every draft is the model's. */
const noNgrams = { shortestMatch: 128, longestMatch: 128 };

const jobs = [
  { sampling: greedy },
  { sampling: { ...greedy, temperature: 1, seed: 3 } },
  { sampling: greedy, grammar: "start: /([a-m]{4}, ){7}/", endTokens: [258] },
  { sampling: greedy, cacheSalt: "salt", logprobs: 1 },
  { sampling: greedy },
].map((fields, index) =>
  jobOf([...letters(1, 50), ...letters(2 + index, 8 + 9 * index)], { maxTokens: 50, ...fields }),
);

for (const architecture of ["qwen3", "qwen3.6", "gemma3"]) {
  test(`${architecture} as its own draft model is always right, and as another's changes nothing`, SLOW, async () => {
    const [path, other] = [await tiny(architecture), await tiny("gpt-oss")];
    const run = engineFor(path, { speculation: { draft: path, tokens: 4, ...noNgrams } });
    const cold = textsOf(engineFor(path, plain)(jobs));
    for (const index of [0, 3, 4]) assert.equal(textsOf(run([jobs[index]]))[0], cold[index]);
    const { draftTokens, acceptedTokens } = run.stats();
    assert.equal(acceptedTokens, draftTokens);
    assert.ok(acceptedTokens > 60, `${acceptedTokens} accepted`);

    for (const [target, expected] of [
      [path, cold],
      [other, textsOf(engineFor(other, plain)(jobs))],
    ]) {
      const crowded = engineFor(target, { cacheTokens: 256, speculation: { draft: path, tokens: 3 } });
      assert.deepEqual(textsOf(crowded(jobs)), expected);
      assert.ok(crowded.stats().preemptions > 0 && crowded.stats().draftTokens > 0);
    }
  });
}

test("guessing that does not pay is turned down, and guessing that does is kept up", SLOW, async () => {
  const path = await tiny("qwen3");
  const stranger = await writeTinyGguf(mkdtempSync(join(dirname(path), "m")), "qwen3", { seed: 9 });
  const cost = { step: 0.2, token: 0.1 };
  const passesWith = (draft, guess) => {
    let passes = 0;
    const costs = { ...reckless, extra: () => cost, usual: cost, guess: () => guess, observeGuess: () => passes++ };
    const run = engineFor(path, { speculation: { draft, ...noNgrams } }, [], costs);
    run([jobOf(letters(1, 20), { maxTokens: 600 })]);
    return { passes, ...run.stats() };
  };
  assert.ok(passesWith(path, 0.2).acceptedTokens > 400);
  assert.equal(passesWith(path, 1).draftTokens, 0);
  const wrong = passesWith(stranger, 0.2);
  assert.ok(wrong.draftTokens > 0 && wrong.draftTokens + wrong.passes < 60, JSON.stringify(wrong));
});

/** A copy in which two tokens have changed places. */
function otherVocabulary(path) {
  const [bytes, spelling] = [readFileSync(path), (letter) => Buffer.from(`\x01\0\0\0\0\0\0\0${letter}`)];
  const [a, b] = ["a", "b"].map((letter) => bytes.indexOf(spelling(letter)) + 8);
  [bytes[a], bytes[b]] = [bytes[b], bytes[a]];
  writeFileSync(`${path}.other.gguf`, bytes);
  return `${path}.other.gguf`;
}

test("a draft model of another vocabulary, or a head that is not there, is a warning", async () => {
  const path = await tiny("qwen3");
  const notesWith = (speculation) => loadModel({ ...engineDefaults, path, speculation }).facts.notes.join("\n");
  assert.match(notesWith({ head: true }), /using ngram: this model has no MTP head/);
  assert.match(notesWith({ draft: otherVocabulary(path) }), /using ngram: .* another vocabulary/);
  assert.match(notesWith({ draft: import.meta.filename }), /using ngram: Cannot load/);
});
