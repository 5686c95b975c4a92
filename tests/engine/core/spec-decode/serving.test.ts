// A draft model through a real server: on each device and path, and after a restart.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { anyGpu } from "../../../support/host-gpu/build.ts";
import { scrape } from "../../../support/metrics.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { engineOf, SLOW, startScripted, startServer } from "../../../support/server.ts";
import { writeTinyGguf } from "../../../support/tiny-checkpoint.ts";
import { COMPLETIONS, postJson, until } from "../../../support/wire.ts";

const file = scratchFiles();
const config = (fields) => [
  "--speculative-config",
  JSON.stringify({ prompt_lookup_min: 128, prompt_lookup_max: 128, ...fields }),
];
/** The reply is known. The draft model is wrong about it, but is tried, since it is so much smaller. */
const body = { prompt: "Some words", temperature: 0, max_tokens: 200, logit_bias: { 97: 100 } };

test("a draft model is used on each path, and comes back with the engine though its file has gone", SLOW, async () => {
  const target = await writeTinyGguf(file("target"), "qwen3", { config: { num_hidden_layers: 24 } });
  const draft = await writeTinyGguf(file("draft"), "qwen3", { config: { num_hidden_layers: 1 } });
  for (const device of [["--device", "cuda"], ["--device", "cuda", "--paged-attention"], []]) {
    const server = await startServer(
      target,
      [...config({ model: draft }), "--max-model-len", "512", ...device],
      anyGpu(),
    );
    const drafted = async () => {
      assert.equal((await postJson(server, COMPLETIONS, body)).choices[0].text, "a".repeat(200));
      await until(async () => (await scrape(server))("vllm:num_requests_running") === 0);
      return (await scrape(server))("vllm:spec_decode_num_draft_tokens_total");
    };
    try {
      assert.match(server.log(), /Drafts come from the draft model/);
      const before = await drafted();
      assert.ok(before > 0);
      if (device.length > 0) continue;
      rmSync(draft);
      process.kill(engineOf(server), "SIGKILL");
      await until(() => server.log().includes("running again"));
      assert.ok((await drafted()) > before);
    } finally {
      await server.stop();
    }
  }
});

test("a draft model that cannot be found is a warning", SLOW, async () => {
  const server = await startScripted({ hello: "Hello" }, config({ model: "./no-such-draft" }));
  await server.stop();
  assert.match(server.log(), /Warning: --speculative-config is using ngram, since its draft model cannot be served/);
});
