// Batching, prefix caching, preemption and speculative decoding change no answer.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { engineFor, greedy, jobOf, plain, tinyModels } from "../../support/in-process.ts";

const SLOW = { timeout: 120_000 };
const tiny = tinyModels();
const bytes = (text) => [...Buffer.from(text)];
const text = (tokens) => Buffer.from(tokens).toString();
const letters = (seed, length) =>
  fc.sample(fc.integer({ min: 97, max: 122 }), { seed, numRuns: length, unbiased: true });
const tokensOf = (results) => results.map(({ tokens }) => text(tokens));
const yieldsMany = (results) => results.some(({ groups }) => groups.some((size) => size > 1));
/** With two letters to choose from, a guess is right about half of the time. */
const twoLetters = { ...greedy, logitBias: bytes("ab").map((token) => [token, 100]) };

for (const architecture of ["qwen3", "qwen3.6", "gpt-oss", "gemma3"]) {
  test(`${architecture}: caching, preemption and speculation leave greedy output as it is`, SLOW, async () => {
    const path = await tiny(architecture);
    const system = letters(1, 90);
    const jobs = [2, 3, 4, 5, 6, 7].map((seed) =>
      jobOf([...system.slice(0, seed % 3 ? 90 : 50), ...letters(seed, 10 * seed)], {
        maxTokens: 70,
        sampling: seed % 2 ? greedy : twoLetters,
      }),
    );
    const cold = tokensOf(engineFor(path, plain)(jobs));
    assert.equal(new Set(cold).size, jobs.length);

    // Together the jobs need three times the small cache.
    for (const [cacheTokens, hostCacheBytes] of [
      [256, 0],
      [256, 1e9],
      [2048, 1e9],
    ]) {
      const run = engineFor(path, { cacheTokens, hostCacheBytes, sequences: 4, speculation: { tokens: 3 } });
      const [first, again] = [run(jobs), run(jobs)];
      assert.deepEqual(tokensOf(first), cold);
      assert.deepEqual(tokensOf(again), cold);
      assert.ok(yieldsMany(first), "no draft was kept");
      const allCached = again.every(({ cachedTokens }, index) => cachedTokens === jobs[index].prompt.length - 1);
      assert.ok(allCached || cacheTokens === 256);
    }
  });
}

test("under speculation a seed draws the same tokens, with the same logprobs and penalties", SLOW, async () => {
  const path = await tiny("qwen3");
  const sampling = (seed) => ({ ...twoLetters, temperature: 8, topP: 0.95, frequencyPenalty: 0.3, seed });
  const jobs = [1, 2, 3, 4].map((seed) =>
    jobOf(letters(1, 20), { sampling: sampling(seed), logprobs: 2, maxTokens: 61 }),
  );
  const [cold, fast] = [engineFor(path, plain)(jobs), engineFor(path)(jobs)];
  assert.equal(new Set(tokensOf(cold)).size, 4);
  assert.deepEqual(tokensOf(fast), tokensOf(cold));
  assert.ok(yieldsMany(fast));
  for (const [index, { logprobs, finish }] of fast.entries()) {
    assert.deepEqual([logprobs.length, finish], [61, "length"]);
    for (const [at, { logprob }] of logprobs.entries())
      assert.ok(Math.abs(logprob - cold[index].logprobs[at].logprob) < 1e-3);
  }
});

test("forced tokens are the ones that sampling under the mask would give, and keep to the limit", SLOW, async () => {
  const run = engineFor(await tiny("qwen3"));
  const job = jobOf(letters(1, 20), {
    grammar: 'start: "name=" /[a-z]{3}/ "; size=" /[a-z]{2}/ "."',
    endTokens: [258],
  });
  // A job that wants logprobs needs the logits of every token, so it takes no short cut.
  const [sampled] = engineFor(await tiny("qwen3"), plain)([{ ...job, logprobs: 0 }]);
  const [forced, cut, open] = run([job, { ...job, maxTokens: 11 }, { ...job, endTokens: [] }]);
  assert.match(text(sampled.tokens.slice(0, -1)), /^name=[a-z]{3}; size=[a-z]{2}\.$/);
  assert.ok(!yieldsMany([sampled]) && yieldsMany([forced]));
  assert.deepEqual([forced.tokens, forced.finish], [sampled.tokens, "end"]);
  assert.deepEqual([cut.tokens, cut.finish], [sampled.tokens.slice(0, 11), "length"]);
  assert.deepEqual([open.tokens, open.finish], [sampled.tokens.slice(0, -1), "complete"]);
});

test("a thinking budget closes the thought at the same token when a step yields many", SLOW, async () => {
  const path = await tiny("qwen3");
  for (const budget of [0, 1, 17, 30]) {
    const thinking = { tokens: budget, opener: [], closer: bytes("]"), closing: bytes(".]\n") };
    const jobs = [jobOf(letters(1, 20), { sampling: twoLetters, thinking })];
    const [cold] = tokensOf(engineFor(path, plain)(jobs));
    assert.equal(cold.indexOf(".]\n"), budget);
    assert.deepEqual(tokensOf(engineFor(path)([...jobs, { ...jobs[0], logprobs: 0 }])), [cold, cold]);
  }
});

test("a job carries on from any point with its seed, penalties and grammar", SLOW, async () => {
  const run = engineFor(await tiny("qwen3"));
  const sampling = { ...greedy, temperature: 4, presencePenalty: 1.5, repetitionPenalty: 1.2, seed: 9 };
  const job = jobOf(letters(1, 20), { sampling, grammar: 'start: (/[a-z]{3}/ ", ")+' });
  const [{ tokens }] = run([job]);
  for (const cut of [1, 4, 22, 39]) assert.deepEqual(run([job], tokens.slice(0, cut))[0].tokens, tokens.slice(cut));
});

test("a prompt's scores are its tokens' logprobs as generated, cached or not", SLOW, async () => {
  const run = engineFor(await tiny("qwen3"), { batchTokens: 16 });
  const prompt = letters(1, 5);
  const [written] = run([jobOf(prompt, { logprobs: 0 })]);
  const [scored] = run([jobOf([...prompt, ...written.tokens], { logprobs: 1, scoresPrompt: true, maxTokens: 0 })]);
  assert.deepEqual([scored.tokens, scored.finish, scored.promptLogprobs.length], [[], "length", 44]);
  for (const [at, { logprob, top }] of scored.promptLogprobs.slice(4).entries()) {
    assert.ok(Math.abs(logprob - written.logprobs[at].logprob) < 1e-3);
    assert.equal(top[0][0], written.tokens[at]);
  }
});

test("a grammar that fails ends its own job alone", SLOW, async () => {
  const [broken, fine] = engineFor(await tiny("qwen3"))([jobOf([97], { grammar: "start: absent" }), jobOf([98])]);
  assert.match(broken.finish, /absent/);
  assert.deepEqual([fine.tokens.length, fine.finish], [40, "length"]);
});
