// The native sampler, against a plain one.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { loadCpuBackend } from "../../ffi/devices.ts";
import { addressOf, Sampler, sample } from "../../ffi/sampler.ts";
import { Threads } from "../../ffi/threads.ts";
import { greedy } from "../support/in-process.ts";

loadCpuBackend();
const threads = new Threads(1);
const SLOW = { timeout: 60_000 };

function randomLogits(seed, size, spread) {
  const draws = fc.sample(fc.integer({ min: 1, max: 2 ** 24 - 1 }), { seed, numRuns: size, unbiased: true });
  return Float32Array.from(draws, (draw) => -spread * Math.log(draw / 2 ** 24) - 5);
}

/** The picks at positions 0 to `count`, each from a fresh copy of the logits. */
function picks(logits, settings, count, { ends = [], seen = [], choice = 0, ...fields } = {}) {
  const sampler = new Sampler(logits.length, { ...greedy, ...settings }, choice, Int32Array.from(ends));
  for (const [token, generated] of seen) sampler.see(token, generated);
  const row = new Float32Array(logits.length);
  const picked = Array.from({ length: count }, (_, position) => {
    row.set(logits);
    return sample(threads, [{ sampler, logits: addressOf(row), position, ...fields }])[0];
  });
  sampler.free();
  return picked;
}

const pick = (logits, settings, options) => picks(Float32Array.from(logits), settings, 1, options)[0].token;
const ranked = (logits) => [...logits.keys()].sort((a, b) => logits[b] - logits[a] || a - b);

/** The textbook way: sort everything, and cut. */
function distribution(logits, { temperature, topK, topP, minP }) {
  const order = ranked(logits);
  const weight = (token) => Math.exp((logits[token] - logits[order[0]]) / temperature);
  const total = (tokens) => tokens.reduce((sum, token) => sum + weight(token), 0);
  const candidates = order.filter((token) => weight(token) >= minP).slice(0, topK || undefined);
  let room = topP * total(candidates);
  const kept = candidates.filter((token) => {
    room -= weight(token);
    return topP === 1 || room + weight(token) > 0;
  });
  const mass = total(kept);
  return new Map(kept.map((token) => [token, weight(token) / mass]));
}

test("draws follow the distribution that temperature, top_k, top_p and min_p define", SLOW, () => {
  const settings = fc.record({
    temperature: fc.constantFrom(0.3, 1, 2),
    topK: fc.constantFrom(0, 0, 0, 3, 50, 100_000),
    topP: fc.constantFrom(1, 0.95, 0.5, 0.05),
    minP: fc.constantFrom(0, 0, 0.05),
    seed: fc.nat(),
  });
  const draws = 3000;
  const sizes = fc.constantFrom(7, 256, 1000, 5003);
  const property = fc.property(settings, sizes, fc.constantFrom(0.5, 2), (chosen, size, spread) => {
    const logits = randomLogits(chosen.seed, size, spread);
    const expected = distribution(logits, chosen);
    const counts = new Map();
    for (const { token } of picks(logits, chosen, draws)) {
      assert.ok(expected.has(token), `token ${token} is outside the cut`);
      counts.set(token, (counts.get(token) ?? 0) + 1);
    }
    // Kolmogorov and Smirnov's bound at one in a million.
    let gap = 0;
    for (const [token, probability] of expected) {
      gap += probability - (counts.get(token) ?? 0) / draws;
      assert.ok(Math.abs(gap) < 2.7 / Math.sqrt(draws));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a block whose weight is bounded loosely is drawn no more often for it", SLOW, () => {
  // The bound is exact at a block's largest logit, and 6% high about half a power of 2 below it.
  const logits = Float32Array.from({ length: 512 }, (_, token) => (token === 256 ? 0.386 : 0));
  const draws = picks(logits, { temperature: 1, seed: 1 }, 100_000);
  assert.ok(Math.abs(draws.filter(({ token }) => token >= 256).length / draws.length - 0.5005) < 0.006);
});

test("top_p cuts at the exact mass, however near it is to a token's edge", SLOW, () => {
  const property = fc.property(fc.nat(), fc.integer({ min: 1, max: 12 }), (seed, kept) => {
    const logits = randomLogits(seed, 700, 1.2);
    const shares = [...distribution(logits, { temperature: 1, topK: 0, topP: 1, minP: 0 }).values()];
    fc.pre(shares[kept] > 0.004);
    const edge = shares.slice(0, kept).reduce((sum, share) => sum + share);
    const drawn = (topP) => new Set(picks(logits, { temperature: 1, topP, seed }, 3000).map(({ token }) => token)).size;
    assert.deepEqual([drawn(edge - 1e-4), drawn(edge + 1e-4)], [kept, kept + 1]);
  });
  fc.assert(property, { seed: 3, numRuns: 20 });
});

test(
  "logprobs are the log-softmax of the unfiltered logits, and greedy takes the best that the mask allows",
  SLOW,
  () => {
    const property = fc.property(
      fc.nat(),
      fc.integer({ min: 40, max: 9000 }),
      fc.nat(20),
      (seed, size, alternatives) => {
        const logits = randomLogits(seed, size, 3);
        const order = ranked(logits);
        const normaliser = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0));
        const mask = new Uint32Array(Math.ceil(size / 32)).fill(0x2492_4924);
        const [{ token, logprobs }] = picks(logits, {}, 1, { alternatives, mask: addressOf(mask) });
        assert.equal(
          token,
          order.find((candidate) => (mask[0] >> (candidate % 32)) & 1),
        );
        assert.deepEqual(
          logprobs.top.map(([id]) => id),
          order.slice(0, alternatives),
        );
        for (const [id, logprob] of [[token, logprobs.logprob], ...logprobs.top]) {
          assert.ok(Math.abs(logprob - (logits[id] - normaliser)) < 1e-4);
        }
      },
    );
    fc.assert(property, { seed: 2, numRuns: 60 });
  },
);

test("each penalty and the bias move a logit by what they say", () => {
  const twice = { seen: [0, 0].map((token) => [token, true]) };
  const inPrompt = { seen: [[0, false]] };
  const pair = (logits, key, values, options) => values.map((value) => pick(logits, { [key]: value }, options));
  assert.deepEqual(pair([2, 1], "presencePenalty", [0.99, 1.01], twice), [0, 1]);
  assert.deepEqual(pair([2, 1], "frequencyPenalty", [0.49, 0.51], twice), [0, 1]);
  assert.deepEqual(pair([2, 1], "repetitionPenalty", [1.99, 2.01], inPrompt), [0, 1]);
  assert.deepEqual(pair([-1, -2], "repetitionPenalty", [1.99, 2.01], inPrompt), [0, 1]);
  assert.deepEqual(pair([2, 1], "logitBias", [[[1, 0.99]], [[1, 1.01]]]), [0, 1]);
  assert.equal(pick([2, 1], { presencePenalty: 2, frequencyPenalty: 2 }, inPrompt), 0);
});

test("a ban on end tokens gives way only where nothing else is possible", () => {
  assert.equal(pick([2, 1], {}, { ends: [0], bansEnds: true }), 1);
  assert.equal(pick([2, -Infinity], {}, { ends: [0], bansEnds: true }), 0);
});

test("a row with nothing to draw gives no token, and a logprob is never below -9999", () => {
  for (const settings of [{}, { temperature: 1 }, { temperature: 1, topK: 5, topP: 0.5 }]) {
    for (const logit of [Number.NaN, -Infinity]) assert.equal(pick(Array(300).fill(logit), settings), undefined);
  }
  assert.equal(picks(Float32Array.of(0, -Infinity), {}, 1, { given: 1, alternatives: 0 })[0].logprobs.logprob, -9999);
});

test("a draw is the likeliest token at the lowest temperature, and among huge logits", () => {
  const logits = randomLogits(4, 1000, 2);
  const [best] = ranked(logits);
  for (const topP of [1, 0.5, 1e-9]) {
    assert.equal(pick(logits, { temperature: 2e-5, topP }), best);
    assert.equal(
      pick(
        logits.map((logit) => logit * 1e36),
        { temperature: 1, topP },
      ),
      best,
    );
  }
});

test("randomness depends on the seed, the choice and the position alone", () => {
  const logits = randomLogits(1, 1000, 0.5);
  const tokens = (seed, choice) => picks(logits, { temperature: 1, seed }, 20, { choice }).map(({ token }) => token);
  assert.deepEqual(tokens(-5, 0), tokens(-5, 0));
  assert.equal(new Set([tokens(5, 0), tokens(5, 1), tokens(6, 0), tokens(-5, 0)].map(String)).size, 4);
});
