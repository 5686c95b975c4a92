// Where the paged path cannot run, disagrees with the stock one or crashes, the stock one serves, and the log says why.

import assert from "node:assert/strict";
import { test } from "node:test";
import { hostGpu } from "../../../support/host-gpu/build.ts";
import { tinyModels } from "../../../support/in-process.ts";
import { startServer } from "../../../support/server.ts";
import { COMPLETIONS, postJson } from "../../../support/wire.ts";

const SLOW = { timeout: 600_000 };
const tiny = tinyModels();

async function served(flags, env) {
  const server = await startServer(await tiny("qwen3"), ["--max-model-len", "512", ...flags], env);
  const body = { prompt: "A prompt of some length", temperature: 0, max_tokens: 12 };
  const { choices } = await postJson(server, COMPLETIONS, body).finally(() => server.stop());
  return { log: server.log(), text: choices[0].text };
}

const cpu = {};

for (const [name, flags, env, reason] of [
  ["a kernel that reads one wrong cell", [], { PRETEND_FAULT: "kernel" }, /kernel differs from ggml's by/],
  ["a kernel that skips decode steps", [], { PRETEND_FAULT: "decode" }, /logits differ from the stock path's by/],
  ["a sampler with other randomness", [], { PRETEND_FAULT: "sampler" }, /sampler differs from the host's/],
  ["a launch that fails", [], { PRETEND_FAULT: "launch" }, /too many resources requested/],
  ["a crash", [], { PRETEND_FAULT: "crash" }, /the engine .*SIGABRT/],
  ["a crash in a request", [], { PRETEND_FAULT: "later" }, /the engine .*SIGABRT/],
  ["no kernels", [], { PLUMBLINE_CUDA_KERNELS: "/absent.so" }, /build with --paged-kernels/],
  ["two GPUs", ["-tp", "2"], {}, /on several GPUs/],
  ["a cache of another type", ["--kv-cache-dtype", "f32"], {}, /only an f16 cache/],
]) {
  test(`with ${name}, the stock path serves`, SLOW, async () => {
    cpu.served ??= await served(["--paged-attention"]);
    assert.match(cpu.served.log, /--paged-attention has no effect on the CPU/);
    const { log, text } = await served(["--device", "cuda", "--paged-attention", ...flags], { ...hostGpu(), ...env });
    assert.match(/paged attention is off, and ggml's is used instead: .*/.exec(log)?.[0] ?? log, reason);
    assert.equal(text, cpu.served.text);
  });
}
