// An adapter gives the answers of a checkpoint that has it merged in, whatever runs beside it and on whichever device.

import assert from "node:assert/strict";
import { test } from "node:test";
import { convert, planConversion } from "../../../../models/convert/convert.ts";
import { readGgufHeader } from "../../../../models/gguf/read.ts";
import { writeGguf } from "../../../../models/gguf/write.ts";
import { EFFORT } from "../../../support/fuzz.ts";
import { anyGpu } from "../../../support/host-gpu/build.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { dataUrl } from "../../../support/seeing-server.ts";
import { SLOW, startServer } from "../../../support/server.ts";
import { medianGap, promptLogprobs, send, writeAdapter, writeMerged } from "../../../support/tiny-adapter.ts";
import { writeTinyCheckpoint, writeTinyGguf } from "../../../support/tiny-checkpoint.ts";
import { noisePng, writeTinyTower } from "../../../support/tiny-tower.ts";

const file = scratchFiles();
const prompt = [...Buffer.from("All of these requests begin with the same words, and go on for a while.")];
const LONGER = { ...SLOW, skip: EFFORT <= 1 };
const exact = ["--kv-cache-dtype", "f32", "--max-model-len", "512"];

async function start(context, model, flags, env = {}) {
  const server = await startServer(model, flags, { PLUMBLINE_CACHE: file("cache"), ...env });
  context.after(() => server.stop());
  return server;
}

async function reply(server, model, fields = {}) {
  const body = { model, prompt, temperature: 0, max_tokens: 24, logprobs: 0, ...fields };
  const { choices, error } = await (await send(server, "/v1/completions", body)).json();
  return { text: (choices ?? assert.fail(error.message))[0].text, logprobs: choices[0].logprobs?.token_logprobs };
}

/** The last two have graphs of one size and of different forms, so neither may run in the other's memory plan. */
const TARGETS = { all: /(_proj\w*|lm_head)\.weight$/, first: /\.0\.mlp\.\w+\.weight$/, last: /\.3\.mlp\.\w+\.weight$/ };

function writeAll(architecture) {
  const weights = writeTinyCheckpoint(file(architecture), architecture);
  return Object.entries(TARGETS).map(([name, targets], seed) => {
    const adapter = writeAdapter(file(`${architecture}/${name}`), weights, { targets, seed, rank: 5 });
    if (name === "all") writeMerged(file(`${architecture}-merged`), architecture, adapter);
    return `${name}=${file(`${architecture}/${name}`)}`;
  });
}

const draftsItself = (architecture) => JSON.stringify({ model: file(architecture), num_speculative_tokens: 3 });
const SETTINGS = {
  "the CPU": () => [exact],
  "a GPU, paged": () => [["--device", "cuda", "--paged-attention", "--max-model-len", "512"], anyGpu()],
  "a GPU": () => [["--device", "cuda", ...exact], anyGpu()],
  "ggml's kernels": () => [exact, { PLUMBLINE_CPU_KERNELS: "off" }],
  "three threads": () => [["--threads", "3", "--max-model-len", "512"]],
  "the CPU, with a draft model": (architecture) => [[...exact, "--speculative-config", draftsItself(architecture)]],
};

for (const architecture of EFFORT > 1 ? ["qwen3", "qwen3.6", "gemma3"] : ["qwen3"]) {
  const modules = writeAll(architecture);
  let merged = null;
  for (const [name, settings] of Object.entries(SETTINGS).slice(0, EFFORT > 1 ? undefined : 2)) {
    test(`${architecture} on ${name}: adapters together answer as each does alone`, SLOW, async (context) => {
      const [flags, env] = settings(architecture);
      const server = await start(context, file(architecture), [...flags, "--lora-modules", ...modules], env);
      merged ??= await promptLogprobs(await start(context, file(`${architecture}-merged`), exact), "test", prompt);
      assert.ok(medianGap(await promptLogprobs(server, "all", prompt), merged) < 0.03);
      assert.ok(medianGap(await promptLogprobs(server, "test", prompt), merged) > 0.3);

      const models = ["test", ...Object.keys(TARGETS)];
      const alone = [];
      for (const model of models) alone.push(await reply(server, model, { cache_salt: model }));
      assert.equal(new Set(alone.map(({ logprobs }) => `${logprobs}`)).size, models.length);
      const together = await Promise.all([...models, ...models].map((model) => reply(server, model)));
      for (const [at, { text, logprobs }] of together.entries()) {
        assert.equal(text, alone[at % models.length].text);
        assert.ok(medianGap(logprobs, alone[at % models.length].logprobs) < 0.01);
      }
      assert.doesNotMatch(server.log(), /engine stopped/);
    });
  }
}

test("an adapter is applied to an image's rows, and its tower's part is warned of", LONGER, async (context) => {
  const weights = writeTinyCheckpoint(file("seeing"), "gemma3");
  const tower = { "model.vision_tower.encoder.layers.0.self_attn.q_proj.weight": { shape: [8, 8] } };
  const adapter = writeAdapter(file("seeing/adapter"), { ...weights, ...tower });
  const path = await writeTinyGguf(file("seeing"), "gemma3");
  await writeTinyTower(file("seeing/mmproj.gguf"), "gemma3");
  const module = JSON.stringify({ name: "tuned", path: file("seeing/adapter"), base_model_name: file("seeing") });
  const server = await start(context, path, [...exact, "--lora-modules", module]);
  assert.match(server.log(), /outside the language model, such as "model\.vision_tower/);

  writeMerged(file("seeing-merged"), "gemma3", adapter);
  await convert(
    planConversion(file("seeing-merged"), {}),
    ["model.safetensors"],
    file("seeing-merged/m.gguf"),
    () => {},
  );
  await writeTinyTower(file("seeing-merged/mmproj.gguf"), "gemma3");
  const merged = await start(context, file("seeing-merged/m.gguf"), exact);
  const content = [{ type: "image_url", image_url: { url: dataUrl(noisePng(1, 70, 50)) } }];
  const scores = async (to, model) => {
    const body = { model, messages: [{ role: "user", content }], temperature: 0, max_tokens: 6, logprobs: true };
    const { choices } = await (await send(to, "/v1/chat/completions", body)).json();
    return choices[0].logprobs.content.map(({ logprob }) => logprob);
  };
  const [base, tuned, due] = await Promise.all([
    scores(server, "test"),
    scores(server, "tuned"),
    scores(merged, "test"),
  ]);
  assert.ok(medianGap(tuned, due) < 0.01 && medianGap(base, due) > 10 * medianGap(tuned, due), `${[base, tuned, due]}`);
});

test("an adapter on a matrix that the graph would skip is refused", SLOW, async () => {
  const path = await writeTinyGguf(file("skipping"), "qwen3.6");
  const { name, shape } = readGgufHeader(path).tensors.find((tensor) => tensor.name.includes("ssm_conv1d"));
  const zeros = (half, ...size) => ({
    name: `${name}.lora_${half}`,
    type: "F32",
    shape: size,
    chunks: () => [new Float32Array(size[0] * size[1])],
  });
  const keys = { "general.architecture": "qwen35", "adapter.type": "lora" };
  await writeGguf(file("skipped.gguf"), keys, [zeros("a", 2, shape[1]), zeros("b", shape[0], 2)]);
  const starting = startServer(path, ["--lora-modules", `a=${file("skipped.gguf")}`]);
  await assert.rejects(starting, /graph takes no adapter on blk\.0\.ssm_conv1d/);
});
