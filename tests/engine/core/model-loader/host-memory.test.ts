// Fitting the KV cache and the swap space into an engine's share of host memory.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { before, test } from "node:test";
import { randomModel } from "../../../../bench/random-model.ts";
import { shapes } from "../../../../bench/shapes.ts";
import { hostBytesOf, workBytes } from "../../../../engine/core/model-loader/host-memory.ts";
import { loadModel } from "../../../../engine/core/model-loader/load.ts";
import { sequencesThatFit } from "../../../../engine/core/model-loader/state-slots.ts";
import { engineBytes } from "../../../../engine/protocol/settings.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { writeTinyGguf } from "../../../support/tiny-checkpoint.ts";

const MIB = 2 ** 20;
const file = scratchFiles();
let path: string;
before(async () => {
  mkdirSync(file("model"));
  path = await writeTinyGguf(file("model"), "qwen3", { config: { max_position_embeddings: 65_536 } });
});

function load(spare, settings = {}) {
  const hostMemoryBytes = engineBytes + workBytes + spare * MIB;
  const usual = { path, device: "cpu", gpus: 1, threads: 1, cacheType: "f16", hostMemoryBytes };
  const { model, context, policy, facts } = loadModel({ ...usual, ...settings });
  const full = hostBytesOf(model, context) + 2 * policy.hostBytes;
  context.free();
  return { ...facts, log: facts.notes.join("\n"), fits: full <= hostMemoryBytes };
}

test("full caches fit in the engine's share, with a shorter context if need be", () => {
  const [tight, roomy] = [load(12), load(100)];
  assert.deepEqual([tight.fits, roomy.fits], [true, true]);
  assert.ok(tight.contextLength < 8192 && roomy.contextLength > 8192, `${tight.contextLength} ${roomy.contextLength}`);
  assert.match(tight.log, /full context of 65536 tokens does not fit/);
});

test("a context or swap space that was asked for is kept, with a warning", () => {
  const { contextLength, log } = load(20, { contextLength: 32_768, hostCacheBytes: 2 ** 30 });
  assert.equal(contextLength, 32_768);
  assert.match(log, /Warning: with a full cache of 32768 tokens.*\nWarning: --swap-space is more than/);
});

test("a stated cache that cannot fit is refused, with a size that does", () => {
  for (const cacheTokens of [30_000, 2 ** 30]) {
    assert.throws(
      () => load(40, { cacheTokens }),
      ({ message }) => {
        const most = Number(/^--kv-cache-tokens \d+ needs more.*Lower it to (\d+) /.exec(message)[1]);
        assert.ok(load(40, { cacheTokens: most }).fits);
        assert.throws(() => load(40, { cacheTokens: most + 1024 }), /Lower it to/);
        return true;
      },
    );
  }
});

test("sequences are given up for a context only where that gains much, and the last few only to fit at all", () => {
  const chosen = (room, state) => sequencesThatFit(32, (count) => Math.max(0, Math.min(1000, room - count * state)));
  assert.deepEqual(
    [chosen(5000, 100), chosen(3000, 100), chosen(1000, 100), chosen(500, 100), chosen(900, 1)],
    [32, 16, 8, 4, 32],
  );
});

test("where logits would not fit, fewer sequences run, unless their number was given", {
  timeout: 60_000,
}, async () => {
  const large = {
    path: await randomModel(shapes.tiny, "Q8_0"),
    cacheType: "f16",
    sequences: undefined,
    batchTokens: undefined,
  };
  const [cut, insisted] = [load(150, large), load(150, { ...large, sequences: 255 })];
  assert.ok(cut.fits && cut.contextLength >= 8192, cut.log);
  assert.match(cut.log, /up to (32|64) sequences/);
  assert.match(insisted.log, /Warning: with a full cache/);
});
