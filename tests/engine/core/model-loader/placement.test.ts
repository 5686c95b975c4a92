// Placing a model on GPUs, with a pretend CUDA back end.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { hostGpu } from "../../../support/host-gpu/build.ts";
import { startServer } from "../../../support/server.ts";
import { writeTinyGguf } from "../../../support/tiny-checkpoint.ts";
import { COMPLETIONS, postJson } from "../../../support/wire.ts";

const SLOW = { timeout: 120_000 };
const MIB = 2 ** 20;
/** What the engine leaves free on every GPU. */
const RESERVE = 768 * MIB;
const folder = mkdtempSync(join(tmpdir(), "plumbline-placement-"));
after(() => rmSync(folder, { recursive: true }));

/** The start-up log and a greedy answer, with `room` bytes to spend on each GPU, or on the CPU without it. */
async function served(path, room, flags = []) {
  const env = room === undefined ? {} : hostGpu(RESERVE + room);
  const device = room === undefined ? [] : ["--device", "cuda", "--gpu-memory-utilization", "1"];
  const small = ["--kv-cache-dtype", "f32", "--max-num-seqs", "1", "--max-num-batched-tokens", "8"];
  const server = await startServer(path, [...device, ...small, ...flags], env);
  const body = { prompt: "A prompt of some length", temperature: 0, max_tokens: 24 };
  const { choices } = await postJson(server, COMPLETIONS, body).finally(() => server.stop());
  return { log: server.log(), text: choices[0].text };
}

const short = ["--max-model-len", "256"];

test("a model that is too large for one GPU keeps layers on the CPU, and fits on two", SLOW, async () => {
  const path = await writeTinyGguf(mkdtempSync(join(folder, "m")), "qwen3");
  // The weights take 1.3 MiB, and the cache 1 MiB.
  const room = 1.8 * MIB;
  const [cpu, one, two] = [
    await served(path),
    await served(path, room, short),
    await served(path, room, [...short, "-tp", "2"]),
  ];
  assert.match(one.log, /Running on CUDA0\n.*: [12] of 4 layers stay on the CPU/);
  assert.match(two.log, /Running on CUDA0, CUDA1 \(.*adds room and not speed\)\nContext of 256 /);
  assert.deepEqual([one.text, two.text], [cpu.text, cpu.text]);
  await assert.rejects(served(path, room, ["-tp", "3"]), /--tensor-parallel-size is 3, but .* is 2/);
  await assert.rejects(served(path, 1000), /Not even one layer fits/);
});

test("experts leave the GPU before whole layers do", SLOW, async () => {
  const path = await writeTinyGguf(mkdtempSync(join(folder, "m")), "qwen3.6-moe");
  const [cpu, gpu] = [await served(path), await served(path, 0.95 * statSync(path).size, short)];
  assert.match(gpu.log, /: the experts of [23] of 4 layers stay on the CPU/);
  assert.equal(gpu.text, cpu.text);
});

test("by default the context is what fits on the GPU, and the log says that it was cut", SLOW, async () => {
  const path = await writeTinyGguf(mkdtempSync(join(folder, "m")), "qwen3", {
    config: { max_position_embeddings: 1e6 },
  });
  const contextWith = async (room) => {
    const { log } = await served(path, room);
    assert.match(log, /full context of 1000000 tokens does not fit/);
    return Number(/Context of (\d+) /.exec(log)[1]);
  };
  const ratio = (await contextWith(200 * MIB)) / (await contextWith(100 * MIB));
  assert.ok(ratio > 1.9 && ratio < 2.2, `twice the memory gave ${ratio} times the context`);
});
