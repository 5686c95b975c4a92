// Adapters that do not all fit in their room.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ResidentAdapters } from "../../../../engine/core/adapters/resident-adapters.ts";
import { loadBesideAdapters } from "../../../../engine/core/adapters/room.ts";
import { EngineCore } from "../../../../engine/core/engine-core.ts";
import { inspectMachine } from "../../../../engine/core/model-loader/machine.ts";
import { Profile } from "../../../../engine/core/profile.ts";
import { convertAdapter } from "../../../../models/adapters/convert-adapter.ts";
import { engineDefaults, jobOf } from "../../../support/in-process.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { SLOW } from "../../../support/server.ts";
import { writeAdapter } from "../../../support/tiny-adapter.ts";
import { writeTinyCheckpoint, writeTinyGguf } from "../../../support/tiny-checkpoint.ts";

const file = scratchFiles();

test(
  "with room for one, a busy adapter keeps no other out, and a lost file fails only its own jobs",
  SLOW,
  async () => {
    writeAdapter(file("adapter"), writeTinyCheckpoint(file("model"), "qwen3"));
    const [path, target] = [await writeTinyGguf(file("model"), "qwen3"), file("adapter.gguf")];
    const base = { source: file("model"), names: [], overrides: {}, path };
    const adapterBytes = await convertAdapter(
      { path: file("adapter"), base, highestRank: 4, mostBytes: 1e9, hub: {}, target },
      assert.fail,
    );
    const settings = { ...engineDefaults, path, adapterBytes };
    const loaded = loadBesideAdapters(settings, inspectMachine(settings));

    const adapters = new ResidentAdapters(loaded.model, loaded.context, adapterBytes);
    const [busy, newcomer] = [1, 2].map((id) => ({ id, path: target }));
    assert.equal(adapters.read(newcomer, -1), false);
    adapters.use(busy);
    assert.equal(adapters.read(newcomer, -1), true);
    adapters.forget(newcomer.id);

    const engine = new EngineCore(loaded, undefined, false, adapterBytes);
    for (const [id, adapter] of [{ id: 3, path: file("gone") }, busy, newcomer, undefined].entries()) {
      engine.submit(id, jobOf([97, 98], { adapter, maxTokens: 3 }), []);
    }
    const ends = [];
    while (engine.busy) {
      engine.step(new Profile(), (updates) => {
        for (const { id, progress, failure } of updates) ends[id] = progress?.finish ?? failure;
      });
    }
    assert.match(ends[0], /^The adapter could not be loaded\. ENOENT/);
    assert.deepEqual(ends.slice(1), ["length", "length", "length"]);
  },
);
