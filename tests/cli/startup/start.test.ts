// What `serve` refuses and warns of at start-up, and vLLM's recipes.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { flagGroups } from "../../../cli/commands/serve-help.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { scriptedModel } from "../../support/scripted-model.ts";
import { plumblineCommand, SLOW, startServer, suiteServer } from "../../support/server.ts";
import { CHAT, postJson, user } from "../../support/wire.ts";

function run(words, env = {}) {
  const [program, ...rest] = [...plumblineCommand(), ...words];
  return spawnSync(program, rest, {
    encoding: "utf8",
    env: { ...process.env, HF_HUB_OFFLINE: "1", ...env },
    timeout: 60_000,
  });
}

/** The flags in vLLM's recipes, but for those that size the hardware: --tensor-parallel-size and --max-model-len. */
const RECIPES = {
  "Qwen3.6": `--trust-remote-code -dp 8 --enable-expert-parallel --language-model-only --mm-encoder-tp-mode data
    --mm-processor-cache-type shm --reasoning-parser qwen3 --enable-auto-tool-choice --tool-call-parser qwen3_coder
    --speculative-config {"method":"mtp","num_speculative_tokens":3,"moe_backend":"triton"} --quantization modelopt_fp4
    --kv-cache-dtype fp8 --block-size 128 --moe-backend marlin --attention-backend flashinfer --max-num-seqs 8
    --attention-config {"use_trtllm_attention":true} --gpu-memory-utilization 0.9 --max-num-batched-tokens 8192
    --async-scheduling --enable-chunked-prefill --enable-prefix-caching --skip-mm-profiling --enforce-eager
    --load-format fastsafetensors --max-cudagraph-capture-size 256`,
  "Qwen3-Coder":
    "--enable-expert-parallel --data-parallel-size 8 --enable-auto-tool-choice --tool-call-parser qwen3_coder",
  "gpt-oss": `--tensor_parallel_size 1 --tool-call-parser openai --enable-auto-tool-choice --seed 42 --max-num-seqs 2048
    --attention-backend ROCM_AITER_UNIFIED_ATTN -cc.pass_config.fuse_rope_kvcache=True --block-size=64
    -cc.use_inductor_graph_partition=True --moe-backend flashinfer_trtllm --quantization-config.moe.activation mxfp8
    --speculative-config {"model":"nvidia/gpt-oss-120b-Eagle3-v3","num_speculative_tokens":7,"method":"eagle3"}
    --no-enable-prefix-caching --async-scheduling --compilation-config {"full_cuda_graph":true}`,
};

describe("starting", () => {
  const file = scratchFiles();
  const model = suiteServer(async () => {
    const made = await scriptedModel({ greet: "Hello." });
    return { ...made, stop: made.remove };
  });

  function assertRefused(words, message, env) {
    const { status, stderr } = run(words, env);
    assert.equal(status, 1, stderr);
    assert.match(stderr.trim().split("\n").at(-1), new RegExp(`^Error: .*${message.source}`));
    assert.doesNotMatch(stderr, /\n\s+at /);
  }

  test("every command has help, and serve's names each of its flags", SLOW, () => {
    const commands = run(["--help"]).stdout.match(/(?<=^ {2})[a-z-]+/gm);
    assert.ok(commands.includes("serve"));
    const pages = Object.fromEntries(commands.map((command) => [command, run([command, "--help"]).stdout]));
    for (const command of commands) assert.match(pages[command], new RegExp(`^Usage: plumbline ${command}`));
    const names = Object.values(flagGroups).flatMap(Object.keys);
    assert.deepEqual(
      names.filter((name) => !pages.serve.includes(` --${name}`)),
      [],
    );
  });

  test("a mistake is one line that says what to do", SLOW, () => {
    const serve = (...words) => ["serve", ...words, "--port", "0", "--threads", "1"];
    const weights = readFileSync(model.path);
    assertRefused(["serv"], /Did you mean serve\?/);
    assertRefused(serve(), /Name a model/);
    assertRefused(serve(file("absent.gguf")), /absent\.gguf/);
    assertRefused(serve(file("cut.gguf", weights.subarray(0, weights.length / 2))), /cut\.gguf/);
    assertRefused(serve(file("text.gguf", "Not a model")), /text\.gguf/);
    assertRefused(serve(model.path, "--device", "cuda"), /--device cuda cannot be met/, { CUDA_VISIBLE_DEVICES: "" });
    assertRefused(serve(model.path), /VLLM_API_KEY is set but empty/, { VLLM_API_KEY: "" });
    assertRefused(serve(model.path, "--max-model-len", "16384"), /safetensors, not a GGUF/);
    assertRefused(serve(model.path, "--runner", "pooling", "--convert", "none"), /--runner pooling does not suit/);
    assertRefused(serve(model.path, "--ssl-certfile", file("c.pem", "Text")), /must hold a PEM certificate/);
    assertRefused(serve(model.path, "--uds", file("plain", "Keep me")), /is not a socket/);
    assertRefused(serve(model.path, "--uds", file("absent/s")), /Cannot listen on .*--uds/);
  });

  test("a busy port is found before the model is looked for", SLOW, async () => {
    const server = await startServer(model.path);
    try {
      assertRefused(["serve", file("absent.gguf"), "--port", new URL(server.url).port], /is in use.*--port/);
    } finally {
      await server.stop();
    }
  });

  for (const [recipe, flags] of Object.entries(RECIPES)) {
    test(`vLLM's flags for ${recipe} start a server, with warnings`, SLOW, async () => {
      const server = await startServer(model.path, flags.split(/\s+/));
      try {
        assert.equal(
          (await postJson(server, CHAT, { messages: [user("Hi")], max_tokens: 3 })).usage.completion_tokens,
          3,
        );
        assert.match(server.log(), /Warning: (--compilation-config has no effect|.* over 8 GPUs, and it has 0)/);
      } finally {
        await server.stop();
      }
    });
  }
});
