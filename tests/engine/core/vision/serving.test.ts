// Images through a real server: on each device and path, with schemas and tools, and across a crash of the engine.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { test } from "node:test";
import { anyGpu } from "../../../support/host-gpu/build.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { dataUrl } from "../../../support/seeing-server.ts";
import { engineOf, startServer } from "../../../support/server.ts";
import { writeTinyGguf } from "../../../support/tiny-checkpoint.ts";
import { noisePng, writeTinyTower } from "../../../support/tiny-tower.ts";
import { CHAT, foldChat, parseEvents, post, postJson, tool, until, user } from "../../../support/wire.ts";

const SLOW = { timeout: 600_000 };
const file = scratchFiles();

async function seeingModel(name, architecture, projector, options) {
  mkdirSync(file(name));
  await writeTinyTower(file(`${name}/mmproj.gguf`), projector, options);
  return writeTinyGguf(file(name), architecture);
}

async function start(context, ...args) {
  const server = await startServer(...args);
  context.after(() => server.stop());
  return server;
}

const image = (...args) => ({ type: "image_url", image_url: { url: dataUrl(noisePng(...args)) } });
const asking = (parts, fields) => ({
  messages: [user([...parts, { type: "text", text: "What is this?" }])],
  ...{ temperature: 0, max_tokens: 1, ...fields },
});

for (const [architecture, projector, options] of [
  ["qwen3-vl", "qwen3vl_merger", { innerOutputs: [0] }],
  ["gemma3", "gemma3"],
]) {
  test(`${architecture}: a GPU sees what the CPU sees, on the stock path and the paged one`, SLOW, async (context) => {
    const path = await seeingModel(architecture, architecture, projector, options);
    const bodies = [[image(1, 70, 50)], [image(2, 70, 50)], [image(1, 70, 50), image(3, 40, 90)]].map((parts) =>
      asking(parts, { logprobs: true, top_logprobs: 5 }),
    );
    const scores = [];
    for (const flags of [
      ["--kv-cache-dtype", "f32"],
      ["--device", "cuda"],
      ["--device", "cuda", "--paged-attention"],
    ]) {
      const server = await start(context, path, ["--max-model-len", "1024", ...flags], anyGpu());
      assert.doesNotMatch(server.log(), /Warning/);
      const replies = await Promise.all(bodies.map((body) => postJson(server, CHAT, body)));
      scores.push(
        replies.map(({ choices }) => choices[0].logprobs.content[0].top_logprobs.map(({ logprob }) => logprob)),
      );
    }
    const gap = (a, b) => Math.max(...a.flat().map((logprob, index) => Math.abs(logprob - b.flat()[index])));
    const [cpu, ...gpus] = scores;
    assert.ok(gap(cpu[0], cpu[1]) > 0.5, "the images make no difference");
    for (const gpu of gpus) assert.ok(gap(cpu, gpu) < 0.15, `${gap(cpu, gpu)}`);
  });
}

test("with an image, a schema holds, a tool is called, and a reply outlasts its engine", SLOW, async (context) => {
  const server = await start(context, await seeingModel("hybrid", "qwen3.6", "qwen3vl_merger"), [
    "--kv-cache-dtype",
    "f32",
  ]);
  const colour = { colour: { enum: ["red", "green"] } };
  const schema = { type: "object", properties: colour, required: ["colour"], additionalProperties: false };
  const ask = async (fields) =>
    (await postJson(server, CHAT, asking([image(1, 64, 64)], { max_tokens: 200, ...fields }))).choices[0].message;
  const shaped = await ask({
    response_format: { type: "json_schema", json_schema: { name: "c", schema, strict: true } },
  });
  assert.match(JSON.parse(shaped.content).colour, /^(red|green)$/);
  const called = await ask({
    tools: [tool("paint", colour, { strict: true })],
    tool_choice: "required",
    thinking_token_budget: 4,
    parallel_tool_calls: false,
  });
  assert.match(JSON.parse(called.tool_calls[0].function.arguments).colour, /^(red|green)$/);

  const body = asking([image(2, 400, 400)], { max_tokens: 1000, stream: true });
  const reader = (await post(server, CHAT, body)).body.pipeThrough(new TextDecoderStream()).getReader();
  const restarts = () => server.log().split("running again").length - 1;
  process.kill(engineOf(server), "SIGKILL");
  await until(() => restarts() === 1);
  let text = "";
  for (let part = await reader.read(), killed = false; !part.done; part = await reader.read()) {
    text += part.value;
    if (!killed && /"content":"[a-z]/.test(text)) killed = process.kill(engineOf(server), "SIGKILL");
  }
  assert.equal(restarts(), 2);
  const whole = await postJson(server, CHAT, { ...body, stream: false });
  assert.equal(foldChat(parseEvents(text)).choices[0].message.content, whole.choices[0].message.content);
});
