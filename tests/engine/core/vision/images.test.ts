// Images in a real engine: caching, preemption and slicing change no answer, and no image is encoded twice.

import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { loadModel } from "../../../../engine/core/model-loader/load.ts";
import { engineDefaults, engineFor, greedy, jobOf, plain, tinyModels } from "../../../support/in-process.ts";
import { promptOf, writeTinyTower } from "../../../support/tiny-tower.ts";

const SLOW = { timeout: 120_000 };
const tiny = tinyModels();
const letters = (seed, length) =>
  fc.sample(fc.integer({ min: 97, max: 122 }), { seed, numRuns: length, unbiased: true });
const textsOf = (results) => results.map(({ tokens }) => Buffer.from(tokens).toString());
const twoLetters = { ...greedy, logitBias: [97, 98].map((token) => [token, 100]) };
const seeing = (parts, fields) => ({ ...jobOf([], fields), ...promptOf(...parts) });

async function model(architecture, projector, options) {
  const path = await tiny(architecture);
  const tower = await writeTinyTower(join(dirname(path), `tower-${crypto.randomUUID()}.gguf`), projector, options);
  return [path, { path: tower, bidirectional: projector === "gemma3" }];
}

for (const [architecture, projector, name, shape, options] of [
  ["qwen3", "idefics3", "in tiles", { tiles: 3 }],
  ["gemma3", "gemma3", "seen both ways, under a window", {}],
  ["qwen3-vl", "qwen3vl_merger", "with shared positions", { columns: 9, rows: 5 }, { innerOutputs: [0] }],
  ["qwen3.6", "qwen2.5vl_merger", "with shared positions, in a hybrid", { columns: 5, rows: 8 }],
]) {
  test(`images ${name}: caching, preemption and speculation leave greedy output as it is`, SLOW, async () => {
    const [path, vision] = await model(architecture, projector, options);
    const image = (seed) => ({ seed, ...shape });
    const system = letters(1, 20);
    const jobs = [
      [system, image(1), letters(2, 12)],
      [system, image(2), letters(2, 12)],
      [system, image(1), letters(3, 30)],
      [system, image(1), letters(2, 12), image(2), letters(4, 5)],
      [system, image(2), image(2), letters(4, 5)],
      [letters(5, 9), image(1)],
      [system, letters(6, 40)],
    ].map((parts, index) => seeing(parts, { maxTokens: 50, sampling: index === 2 ? twoLetters : greedy }));
    const cold = textsOf(engineFor(path, { vision: { ...vision, cacheBytes: 0 }, ...plain })(jobs));
    assert.equal(new Set(cold).size, jobs.length);

    for (const [cacheTokens, hostCacheBytes, batchTokens, cacheBytes] of [
      [256, 0, 11, 0],
      [256, 1e9, 512, 1e9],
      [2048, 1e9, 11, 1e9],
    ]) {
      const limits = { cacheTokens, hostCacheBytes, batchTokens, sequences: 4, speculation: { tokens: 3 } };
      const run = engineFor(path, { ...limits, vision: { ...vision, cacheBytes } });
      const [first, again] = [run(jobs), run(jobs)];
      assert.deepEqual(textsOf(first), cold);
      assert.deepEqual(textsOf(again), cold);
      const asked = [...first, ...again].reduce((sum, { filesAsked }) => sum + filesAsked, 0);
      if (cacheBytes > 0) assert.equal(asked, 2);
      for (const [index, { cachedTokens }] of cacheTokens > 256 ? again.slice(0, 5).entries() : []) {
        assert.equal(cachedTokens, jobs[index].prompt.length - 1);
      }
    }

    const resumed = engineFor(path, { vision })([jobs[3]], [...Buffer.from(cold[3].slice(0, 20))]);
    assert.equal(textsOf(resumed)[0], cold[3].slice(20));
  });

  test(`images ${name}: a prefix is reused up to the end of the same image, and never into another`, SLOW, async () => {
    const [path, vision] = await model(architecture, projector, options);
    const run = engineFor(path, { vision: { ...vision, cacheBytes: 0 } });
    const ask = (seed, question, fields) => {
      const job = seeing([letters(1, 20), { seed, ...shape }, letters(question, 40)], { maxTokens: 1, ...fields });
      const [{ cachedTokens, filesAsked }] = run([job]);
      return {
        filesAsked,
        reached: cachedTokens === job.prompt.length - 40 ? "its end" : cachedTokens <= 21 && "its start",
      };
    };
    assert.deepEqual(ask(1, 2), { filesAsked: 1, reached: "its start" });
    assert.deepEqual(ask(1, 3), { filesAsked: 0, reached: "its end" });
    assert.deepEqual(ask(2, 3), { filesAsked: 1, reached: "its start" });
    assert.deepEqual(ask(1, 4, { cacheSalt: "other" }), { filesAsked: 1, reached: "its start" });
  });
}

test(
  "a stream goes on while an image is encoded, and an image that fails takes no other request along",
  SLOW,
  async () => {
    const [path, vision] = await model("qwen3.6", "qwen3vl_merger");
    const run = engineFor(path, { vision });
    const broken = seeing([letters(1, 5), { seed: 1 }, letters(2, 5)]);
    broken.images[0].file = Buffer.from("not a picture");
    const miscounted = seeing([letters(1, 5), { seed: 2 }, letters(2, 5)]);
    miscounted.images[0].tiles[0].cuts[0].size = [16, 16];
    const large = seeing([letters(1, 5), { seed: 3, columns: 30, rows: 30 }, letters(2, 5)], { maxTokens: 1 });
    const results = run([jobOf(letters(3, 9), { maxTokens: 30 }), broken, miscounted, large]);
    assert.deepEqual([results[0].finish, results[3].finish], ["length", "length"]);
    assert.match(results[1].finish, /The image cannot be decoded/);
    assert.match(results[2].finish, /gave 4 tokens where .* give 16/);
    assert.deepEqual(textsOf(run([jobOf(letters(3, 9), { maxTokens: 30 })])), textsOf(results.slice(0, 1)));
  },
);

test("a tower that does not suit its model leaves it serving text, and says why", async () => {
  for (const [options, reason] of [
    [{ outputWidth: 96 }, /read only text.*another width/],
    [{ without: "v.blk.1.ffn_down.weight" }, /read only text.*no tensor v.blk.1.ffn_down/],
  ]) {
    const [path, vision] = await model("qwen3", "idefics3", options);
    const { facts } = loadModel({ ...engineDefaults, path, vision });
    assert.equal(facts.largestTile, undefined);
    assert.match(facts.notes.join("\n"), reason);
  }
});
