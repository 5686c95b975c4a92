// A GPU that shares the host's memory, as a GB10 does, with a pretend back end that claims more than the host has.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { test } from "node:test";
import { EngineProcess } from "../../../../engine/client/engine-process.ts";
import { askEstimate } from "../../../../engine/client/estimate.ts";
import { ggufBytes } from "../../../../models/gguf/size.ts";
import { hostGpu } from "../../../support/host-gpu/build.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { SLOW } from "../../../support/server.ts";
import { writeTinyGguf } from "../../../support/tiny-checkpoint.ts";

const MIB = 2 ** 20;
/** The driver's reserve and the engine's own needs. */
const FIXED = (768 + 64 + 128) * MIB;
/** Of the tiny model's f32 cache. */
const CELL_BYTES = 4096;
const file = scratchFiles();
mkdirSync(file("model"));
const path = await writeTinyGguf(file("model"), "qwen3", { config: { max_position_embeddings: 1e6 } });
const base = { path, device: "cuda", gpus: 1, cacheType: "f32", sequences: 1, batchTokens: 8 };

/** Gives the host just enough for `room` bytes beyond the fixed needs, once a tenth is kept. */
const withRoom = (room, more = {}) => ({ ...base, hostMemoryBytes: (FIXED + room) / 0.9, ...more });

async function onGpu(work, isIntegrated = true) {
  const variables = { ...hostGpu(FIXED + 400 * MIB), ...(isIntegrated && { PRETEND_INTEGRATED: "1" }) };
  Object.assign(process.env, variables);
  try {
    return await work();
  } finally {
    for (const name of Object.keys(variables)) delete process.env[name];
  }
}

const start = (settings, isIntegrated) =>
  onGpu(() => {
    const engine = new EngineProcess(settings, () => {});
    return engine.ready.finally(() => engine.kill());
  }, isIntegrated);

test("the cache comes out of the host's budget, which the next model then lacks", SLOW, async () => {
  const settings = withRoom(100 * MIB);
  const [shared, apart] = [await start(settings), await start(settings, false)];
  const cacheBytes = shared.contextLength * CELL_BYTES;
  assert.ok(cacheBytes > 80 * MIB && cacheBytes < 100 * MIB, `the cache takes ${cacheBytes / MIB} MiB`);
  assert.ok(apart.contextLength * CELL_BYTES > 300 * MIB);
  assert.ok(shared.hostBytes > FIXED + cacheBytes && shared.hostBytes <= settings.hostMemoryBytes);
  assert.ok(apart.hostBytes < FIXED);
  assert.match(shared.notes.join("\n"), /shares the host's memory/);
  assert.equal(shared.seat.offload, 0);
});

test("what the pool cannot hold is refused, and not moved to the CPU", SLOW, async () => {
  await assert.rejects(start(withRoom(10 * MIB)), /shares the host's memory.* with a cache of 8192 tokens it needs/);
  const { message } = await start(withRoom(100 * MIB, { cacheTokens: 50_000 })).catch((error) => error);
  const cacheTokens = Number(/Lower it to (\d+) /.exec(message)[1]);
  assert.equal((await start(withRoom(100 * MIB, { cacheTokens }))).seat.offload, 0);
});

test("adapters and a draft model come out of the same pool", SLOW, async () => {
  const tokensWith = async (more) => (await start(withRoom(300 * MIB, more))).contextLength;
  const [alone, adapted] = [await tokensWith({}), await tokensWith({ adapterBytes: 50 * MIB })];
  assert.ok((alone - adapted) * CELL_BYTES > 150 * MIB);
  mkdirSync(file("draft"));
  const draft = await writeTinyGguf(file("draft"), "qwen3", { config: { max_position_embeddings: 256 } });
  const { notes, contextLength } = await start({ ...withRoom(300 * MIB), speculation: { draft } });
  assert.match(notes.join("\n"), /Drafts come from the draft model/);
  assert.ok(contextLength < alone, `${contextLength} of ${alone}`);
});

test("a dry run gives the context that a start does", SLOW, async () => {
  const settings = withRoom(100 * MIB);
  const { longest, sharesMemory } = await onGpu(() => askEstimate({ settings, weightBytes: ggufBytes(path) }));
  const { contextLength } = await start(settings);
  assert.ok(sharesMemory && Math.abs(longest - contextLength) < 0.05 * contextLength, `${longest}, ${contextLength}`);
});
