// Speech models on a GPU: the pretend one, or in the GPU check a real one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { EFFORT } from "../../../support/fuzz.ts";
import { anyGpu, hostGpu } from "../../../support/host-gpu/build.ts";
import { assertClose } from "../../../support/pooling.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { SLOW, startServer } from "../../../support/server.ts";
import { sampled } from "../../../support/sound.ts";
import { transcribe, WORDS } from "../../../support/speech.ts";
import { voice, writeTinyWhisper } from "../../../support/tiny-whisper.ts";

const isReal = Boolean(process.env.PLUMBLINE_REAL_GPU);
const isThorough = isReal || EFFORT > 1;
const file = scratchFiles();
// Heads are 64 wide, as in every real model. With the first time forced, a near tie cannot change what is compared.
const heads = isThorough ? 4 : 1;
const model = writeTinyWhisper(file("model"), {
  config: { d_model: 64 * heads, encoder_attention_heads: heads, decoder_attention_heads: heads, encoder_layers: 1 },
  generation: { max_initial_timestamp_index: 0, alignment_heads: [[1, heads - 1]] },
});
const serve = (flags, env) => startServer(model, flags, { PLUMBLINE_CACHE: file("cache"), ...env });

async function scores(flags, env) {
  const server = await serve(flags, env);
  try {
    const fields = { ...WORDS, language: "de", prompt: "Hello", temperature: 1e-4, max_completion_tokens: 2 };
    const { segments, words } = await transcribe(server, sampled(voice, 3), fields);
    assert.equal(words.length, 1);
    return { log: server.log(), values: [segments[0].avg_logprob, Math.log(segments[0].no_speech_prob)] };
  } finally {
    await server.stop();
  }
}

for (const type of ["none", ...(isThorough ? ["q8_0", "q4_k_m"] : [])]) {
  test(`with quantisation ${type}, all of it runs on the GPU and agrees with the CPU`, SLOW, async () => {
    const flags = ["--quantization", type];
    const [cpu, gpu] = await Promise.all([scores(flags), scores([...flags, "--device", "cuda"], anyGpu())]);
    assert.doesNotMatch(gpu.log, /the CPU/);
    assertClose(gpu.values, cpu.values, type === "none" ? 0.02 : 0.15);
  });
}

test("a GPU that is too small is refused at start", { ...SLOW, skip: isReal }, async () => {
  await assert.rejects(serve(["--device", "cuda"], hostGpu(2 ** 20)), /needs \d+ MiB on the GPU, and 1 MiB is free/);
});

test("the real CUDA back end has a kernel for every operation", { ...SLOW, skip: isReal || !isThorough }, async () => {
  const { pretendRuntime } = await import("../../../../bench/cuda/pretend-runtime.ts");
  for (const type of ["none", "q4_k_m"]) {
    const server = await serve(["--device", "cuda", "--quantization", type], pretendRuntime(file("counts")));
    await server.stop();
    assert.match(server.log(), /Running on Pretend H100/);
    assert.doesNotMatch(server.log(), /the CPU/);
  }
});
