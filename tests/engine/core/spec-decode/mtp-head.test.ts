// An MTP head is given the right hidden rows wherever its sequence has been, and it changes no answer.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { MtpHead } from "../../../../engine/core/guessers/mtp-head.ts";
import { EFFORT, SEED } from "../../../support/fuzz.ts";
import { letterAfter, writeHeadedCheckpoint, writeHeadedGguf } from "../../../support/headed-checkpoint.ts";
import { anyGpu } from "../../../support/host-gpu/build.ts";
import { engineFor, greedy, jobOf, plain, reckless } from "../../../support/in-process.ts";
import { assertClose } from "../../../support/pooling.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { SLOW, startServer } from "../../../support/server.ts";
import { promptOf, writeTinyTower } from "../../../support/tiny-tower.ts";
import { COMPLETIONS, postJson } from "../../../support/wire.ts";

const file = scratchFiles();
const chained = await writeHeadedGguf(writeHeadedCheckpoint(file("chained"), "qwen3.6", { chained: true }));
/** A server measures what a head costs, and guesses only if that is a small part of the model's pass. */
const deep = writeHeadedCheckpoint(file("deep"), "qwen3.6", { chained: true, layers: 24 });
const random = await writeHeadedGguf(writeHeadedCheckpoint(file("random"), "qwen3.6-moe"));

const letters = (seed, length) =>
  fc.sample(fc.integer({ min: 97, max: 122 }), { seed, numRuns: length, unbiased: true });
const textsOf = (results) => results.map(({ tokens }) => Buffer.from(tokens).toString());
/** No earlier text is this long, so every draft is the head's. */
const speculation = { head: true, tokens: 3, shortestMatch: 128, longestMatch: 128 };

/** A prompt's last token may be fed beside a draft, and the head guesses that from the token before. */
const chainable = (prompt) => [...prompt, letterAfter(prompt.at(-1))];

function chainAfter(prompt, length) {
  const tokens = [prompt.at(-1)];
  while (tokens.length <= length) tokens.push(letterAfter(tokens.at(-1)));
  return Buffer.from(tokens.slice(1)).toString();
}

function assertChained(run, jobs) {
  const results = run(jobs);
  const due = jobs.map(({ prompt, maxTokens }) => chainAfter(prompt, maxTokens));
  assert.deepEqual(textsOf(results), due);
  assert.equal(run.stats().acceptedTokens, run.stats().draftTokens);
  return results;
}

test("a head that needs the right rows has every draft accepted, alone and after a prefix hit", SLOW, () => {
  const run = engineFor(chained, { speculation });
  const job = jobOf(chainable(letters(1, 49)), { maxTokens: 41 });
  const [first] = assertChained(run, [job]);
  assert.deepEqual(first.groups.slice(0, 11), [1, ...Array(10).fill(4)]);
  const next = jobOf(chainable([...job.prompt, ...first.tokens, ...letters(2, 5)]), { maxTokens: 41 });
  for (const [{ cachedTokens, groups }] of [assertChained(run, [job]), assertChained(run, [next])]) {
    assert.ok(cachedTokens >= 49 && groups.length <= 12, `${cachedTokens} cached, and ${groups}`);
  }
});

test("so it has with several sequences, in any size of step, under preemption and swapping", SLOW, () => {
  const job = fc.record({
    shared: fc.nat(60),
    own: fc.integer({ min: 1, max: 40 }),
    maxTokens: fc.integer({ min: 1, max: 90 }),
  });
  const seen = { preemptions: 0, acceptedTokens: 0, cachedTokens: 0 };
  const property = fc.property(
    fc.array(job, { minLength: 4, maxLength: 7 }),
    fc.constantFrom(0, 1e9),
    fc.constantFrom(11, 512),
    (shapes, hostCacheBytes, batchTokens) => {
      const jobs = shapes.map(({ shared, own, maxTokens }, index) =>
        jobOf(chainable([...letters(1, 60).slice(0, shared), ...letters(2 + index, own)]), { maxTokens }),
      );
      const run = engineFor(chained, { speculation, cacheTokens: 256, sequences: 5, hostCacheBytes, batchTokens });
      assertChained(run, jobs);
      for (const { cachedTokens } of assertChained(run, jobs)) seen.cachedTokens += cachedTokens;
      for (const key of ["preemptions", "acceptedTokens"]) seen[key] += run.stats()[key];
    },
  );
  const crowd = Array(5).fill({ shared: 30, own: 30, maxTokens: 80 });
  const examples = [
    [crowd, 1e9, 11],
    [crowd, 0, 512],
  ];
  fc.assert(property, { seed: SEED, numRuns: Math.ceil(3 * EFFORT), examples, endOnFailure: true });
  assert.ok(seen.preemptions > 0 && seen.cachedTokens > 0 && seen.acceptedTokens > 600, JSON.stringify(seen));
});

test("a random head changes no answer, with sampling, a grammar or an image", SLOW, async () => {
  const vision = { path: await writeTinyTower(file("tower.gguf"), "qwen2.5vl_merger"), bidirectional: false };
  const image = (seed) => ({ seed, columns: 5, rows: 4 });
  const jobs = [
    [{ sampling: { ...greedy, temperature: 1, seed: 3 } }, letters(2, 8)],
    [{ grammar: "start: /([a-m]{4}, ){5}/", endTokens: [258] }, letters(3, 17)],
    [{ cacheSalt: "salt", logprobs: 1 }, letters(4, 26)],
    [{}, image(1), letters(5, 9), image(2), letters(6, 3)],
    [{}, image(1)],
  ].map(([fields, ...parts]) => ({
    ...jobOf([], { maxTokens: 36, ...fields }),
    ...promptOf(letters(1, 30), ...parts),
  }));
  const cold = textsOf(engineFor(random, { ...plain, vision })(jobs));
  for (const limits of [{ cacheTokens: 256, batchTokens: 11, sequences: 5 }, {}]) {
    const run = engineFor(random, { ...limits, vision, speculation });
    assert.deepEqual(textsOf(run(jobs)), cold);
    assert.deepEqual(textsOf(run(jobs)), cold);
    assert.ok(run.stats().draftTokens > 0);
  }
});

test("a hybrid takes back drafts beside sequences that have shorter ones or none", SLOW, () => {
  const logitBias = [97, 98].map((token) => [token, 100]);
  const jobs = [0, 1, 2, 3, 4, 5].map((at) => {
    const sampling = { ...greedy, temperature: at % 2 ? 8 : 50, seed: at, logitBias: at % 2 ? logitBias : [] };
    return jobOf(letters(at, 30 - 4 * at), { sampling, logprobs: 0, maxTokens: 30 });
  });
  const logprobsOf = (results) => results.flatMap(({ logprobs }) => logprobs.map(({ logprob }) => logprob));
  let padded = 0;
  const observe = (batch) => {
    if (batch.every(({ draft }) => draft.length === 0)) return;
    const lengths = batch.map(({ start, end, draft, padding = 0 }) => end - start + draft.length + padding);
    assert.equal(new Set(lengths).size, 1, "libllama would split this step, and could lose the states to go back to");
    padded += batch.filter(({ padding }) => padding > 0).length;
  };
  const settings = { speculation: { tokens: 3 }, sequences: 6, batchTokens: 32 };
  const run = engineFor(random, settings, [], { ...reckless, observe });
  assertClose(logprobsOf(run(jobs)), logprobsOf(engineFor(random, plain)(jobs)), 0.01);
  assert.ok(padded > 0 && run.stats().draftTokens > run.stats().acceptedTokens);
});

/** The hidden row that the head makes for its first guess, after each text. It depends on all of the head's cells. */
function headRows(settings, jobs) {
  const rows = new Map();
  const { first } = MtpHead.prototype;
  MtpHead.prototype.first = function (decoders) {
    const guessing = first.call(this, decoders);
    const made = this.context.hiddenRows(64);
    for (const { sequence, row } of guessing)
      rows.set(`${sequence.tokens}`, [...made.subarray(64 * row, 64 * row + 8)]);
    return guessing;
  };
  try {
    const run = engineFor(random, { speculation, ...settings });
    run(jobs);
    return { rows, ...run.stats() };
  } finally {
    MtpHead.prototype.first = first;
  }
}

test("a head's own cache follows its sequence through preemption and swapping", SLOW, () => {
  const jobs = [0, 1, 2, 3].map((at) => jobOf([97 + at, ...letters(at, 40)], { maxTokens: 45 }));
  const alone = headRows({ sequences: 1 }, jobs).rows;
  for (const hostCacheBytes of [0, 1e9]) {
    const { rows, preemptions } = headRows({ cacheTokens: 256, sequences: 4, batchTokens: 32, hostCacheBytes }, jobs);
    const common = [...rows.keys()].filter((text) => alone.has(text));
    assert.ok(preemptions > 0 && common.length > 100, `${preemptions} preemptions, ${common.length} rows`);
    for (const text of common) assertClose(rows.get(text), alone.get(text), 0.01);
  }
});

const PATHS = [
  ["on the paged path", ["--device", "cuda", "--paged-attention"], /Paged attention is on/],
  ["on a GPU's stock path", ["--device", "cuda", "--no-paged-attention"], /Running on /],
  ...(EFFORT > 1 ? [["quantised, on our CPU kernels", ["--quantization", "q8_0"], /Quantising/]] : []),
];

for (const [name, flags, said] of PATHS) {
  test(`a server converts a head and has its drafts accepted, ${name}`, SLOW, async (context) => {
    const config = JSON.stringify({
      method: "mtp",
      num_speculative_tokens: 3,
      prompt_lookup_min: 128,
      prompt_lookup_max: 128,
    });
    const env = { PLUMBLINE_CACHE: file("cache"), ...(flags.includes("cuda") && anyGpu()) };
    const limits = ["--kv-cache-tokens", "1024", "--max-num-seqs", "4"];
    const server = await startServer(deep, ["--speculative-config", config, ...limits, ...flags], env);
    context.after(() => server.stop());
    assert.match(server.log(), said);
    assert.match(server.log(), /Drafts come from the MTP head/);
    const ask = async (seed) => {
      const prompt = chainable([...letters(1, 30), ...letters(seed, seed)]);
      const { choices } = await postJson(server, COMPLETIONS, { prompt, max_tokens: 60, temperature: 0 });
      assert.equal(choices[0].text, chainAfter(prompt, 60));
    };
    await ask(2);
    await Promise.all([2, 3, 4, 5].map(ask));
    const metrics = await (await server.fetch("/metrics")).text();
    const count = (kind) =>
      Number(new RegExp(`^vllm:spec_decode_num_${kind}_tokens_total\\S* (\\S+)`, "m").exec(metrics)[1]);
    assert.ok(count("accepted") >= 30, `${count("accepted")} accepted:\n${server.log()}`);
    assert.equal(count("accepted"), count("draft"));
  });
}
