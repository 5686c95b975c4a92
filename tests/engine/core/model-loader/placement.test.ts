// Placing a model on GPUs, with a pretend CUDA back end.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { EngineProcess } from "../../../../engine/client/engine-process.ts";
import { hostGpu } from "../../../support/host-gpu/build.ts";
import { startServer } from "../../../support/server.ts";
import { writeTinyGguf } from "../../../support/tiny-checkpoint.ts";
import { COMPLETIONS, postJson, until } from "../../../support/wire.ts";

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

test("-pp, and -dp with -ep, use as many more GPUs as there are", SLOW, async () => {
  const path = await writeTinyGguf(mkdtempSync(join(folder, "m")), "qwen3");
  const logOf = async (flags) => (await served(path, 1.8 * MIB, [...short, ...flags.split(" ")])).log;
  assert.match(await logOf("-pp 2"), /^Running on CUDA0, CUDA1 .*\nContext/);
  assert.match(await logOf("-dp 8 -ep"), /^Running on CUDA0, CUDA1 .*\nWarning: .* over 8 GPUs, and it has 2\nContext/);
  assert.match(await logOf("-dp 8"), /^Warning: --data-parallel-size has no effect\nRunning on CUDA0\n/);
});

test("a stated cache that neither the GPU nor the host can hold is refused", SLOW, async () => {
  const path = await writeTinyGguf(mkdtempSync(join(folder, "m")), "qwen3");
  await assert.rejects(served(path, 100 * MIB, ["--kv-cache-tokens", "1000m"]), /needs more .* Lower it to \d+/);
});

const onGpu = (room, backEnd = hostGpu().GGML_BACKEND_PATH) => ({
  GGML_BACKEND_PATH: backEnd,
  PRETEND_BYTES: `${RESERVE + room}`,
});
const ANY_DEVICE = ["--device", "auto", "--gpu-memory-utilization", "1"];

test("a hybrid model gives up sequences before layers, unless their number was given", SLOW, async () => {
  const path = await writeTinyGguf(mkdtempSync(join(folder, "m")), "qwen3.6-moe");
  const logOf = async (room, ...flags) => {
    const words = [...ANY_DEVICE, ...short, "--max-num-batched-tokens", "32", ...flags];
    const server = await startServer(path, words, onGpu(Math.round(room)));
    await server.stop();
    return server.log();
  };
  const room = statSync(path).size + 2 * MIB;
  assert.match(await logOf(room), /CUDA0\n.* so (4|8|16) run at once and not 32\. --max-num-seqs/);
  assert.match(await logOf(room, "--max-num-seqs", "32"), /stay on the CPU.*\nContext .* up to 32 sequences/);
  assert.match(await logOf(100 * MIB), /CUDA0\nContext .* up to 32 sequences/);
});

test("an engine that loses its GPU waits for it, and does not fall to the CPU", SLOW, async () => {
  const path = await writeTinyGguf(mkdtempSync(join(folder, "m")), "qwen3");
  const driver = join(folder, "driver.so");
  symlinkSync(hostGpu().GGML_BACKEND_PATH, driver);
  const server = await startServer(path, ANY_DEVICE, { ...onGpu(100 * MIB, driver), CUDA_VISIBLE_DEVICES: "" });
  try {
    rmSync(driver);
    process.kill(Number(readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8")), "SIGKILL");
    await until(() => /has lost a GPU|running again/.test(server.log()));
    assert.equal((await server.fetch("/health")).status, 503);
    symlinkSync(hostGpu().GGML_BACKEND_PATH, driver);
    await until(() => server.log().includes("running again"));
    assert.deepEqual(server.log().match(/Running on .*/g), ["Running on CUDA0", "Running on CUDA0"]);
  } finally {
    await server.stop();
  }
});

test("an engine that comes back to a fuller GPU offloads no more than before", SLOW, async () => {
  const path = await writeTinyGguf(mkdtempSync(join(folder, "m")), "qwen3");
  const settings = { path, device: "auto", gpus: 1, gpuMemoryShare: 1, cacheType: "f32", contextLength: 256 };
  const start = (restores) => {
    const engine = new EngineProcess({ ...settings, sequences: 1, batchTokens: 8, restores }, () => {});
    return engine.ready.then((facts) => ({ ...facts, onGpu: engine.onGpu })).finally(() => engine.kill());
  };
  Object.assign(process.env, onGpu(Math.round(1.8 * MIB)));
  try {
    const { seat, onGpu: usedGpu } = await start(undefined);
    const [again, onCpu] = [await start(seat), await start({ gpus: 0, offload: 0 })];
    assert.deepEqual([again.seat, usedGpu, onCpu.seat.gpus, onCpu.onGpu], [seat, true, 0, false]);
    await assert.rejects(start({ ...seat, offload: seat.offload - 1 }), /no longer fits as it did/);
  } finally {
    for (const name of Object.keys(onGpu(0))) delete process.env[name];
  }
});
