// PEFT is the reference for LoRA adapters. One Python process writes every checkpoint, adapter and answer.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { EFFORT } from "../support/fuzz.ts";
import { needsPython, python } from "../support/needs.ts";
import { startServer } from "../support/server.ts";
import { needsSmolLM, SMOLLM } from "../support/smollm.ts";
import { medianGap, promptLogprobs } from "../support/tiny-adapter.ts";

const skip = needsPython();
const root = mkdtempSync(join(tmpdir(), "plumbline-lora-"));
after(() => rmSync(root, { recursive: true, force: true }));

const all = { all: {} };
const varied = {
  ...all,
  patterns: {
    use_rslora: true,
    rank_pattern: { k_proj: 3, "layers.1.mlp.up_proj": 17 },
    alpha_pattern: { q_proj: 40 },
  },
  "q-and-k": { target_modules: ["q_proj", "k_proj"], r: 1, lora_alpha: 8 },
  tables: { target_modules: ["embed_tokens", "lm_head"], lora_alpha: 4 },
};
const stacks = (...names) => ({ r: 3, target_parameters: names.map((name) => `mlp.experts.${name}`) });
const experts = { all: stacks("gate_up_proj", "down_proj"), down: { ...stacks("down_proj"), target_modules: [] } };
const caseOf = ([name, tokenizer, adapters = all]) => ({ name, tokenizer, adapters });
const USUAL = [
  ["llama", "llama2", varied],
  ["qwen3-moe", "qwen2", { ...experts, usual: { target_modules: "all-linear" } }],
];
const MORE = [
  ["llama3", "llama3", varied],
  ["mistral-wrapped", "tekken"],
  ["qwen2", "qwen2"],
  ["qwen3", "qwen2", varied],
  ["qwen3.6-moe", "qwen3.5", experts],
  ["qwen3.6", "qwen3.5"],
  ["qwen3-next", "qwen2", experts],
  ["qwen3.6-wrapped", "qwen3.5"],
  ["qwen2.5-vl", "qwen2"],
  ["gpt-oss", "o200k", experts],
  ["gemma3", "gemma", varied],
  ["gemma4", "gemma"],
  ["idefics3", "gpt2"],
  ["gpt2", "gpt2"],
  ["gemma2", "gemma"],
  ["glm4", "llama3"],
  ["phi3", "phi3"],
  ["phi4", "phi4"],
  ["granite", "gpt2"],
  ["granite4-hybrid", "llama3", { all: { but: ["router.layer", "out_proj"] } }],
  ["mixtral", "mistral", experts],
  ["smollm3", "llama3"],
  ["olmo3", "llama3"],
  ["lfm2", "llama3"],
  ["deepseek-v3", "gpt2", { all: { ...experts.all, but: ["q_a_proj", "q_b_proj", "with_mqa", "kv_b_proj"] } }],
  ["glm4-moe", "llama3", experts],
  ["minimax-m2", "o200k", experts],
  ["nemotron-h", "tekken", { all: { but: ["out_proj"] } }],
];
const real = EFFORT > 1 && !skip && !(await needsSmolLM());
const CASES = [
  ...[...USUAL, ...(EFFORT > 1 ? MORE : [])].map(caseOf),
  ...(real ? [{ name: "smollm", repository: SMOLLM, adapters: { all: { r: 16 }, patterns: varied.patterns } }] : []),
];

let answers = null;
function expected(name) {
  const script = fileURLToPath(new URL("lora.py", import.meta.url));
  answers ??= promisify(execFile)(python, ["-B", script, root, JSON.stringify(CASES)], {
    env: { ...process.env, OMP_NUM_THREADS: "1", HF_HUB_DISABLE_TELEMETRY: "1" },
  }).then(() => JSON.parse(readFileSync(join(root, "expected.json"), "utf8")));
  return answers.then((each) => each[name]);
}

for (const { name, repository } of CASES) {
  test(`adapters on ${name} match PEFT`, { skip, timeout: 600_000 }, async (context) => {
    const { prompt, base, adapters } = await expected(name);
    const modules = Object.keys(adapters).map((adapter) => `${adapter}=${join(root, name, adapter)}`);
    const flags = [
      "--max-model-len",
      repository ? "512" : "256",
      "--language-model-only",
      "--lora-modules",
      ...modules,
    ];
    const env = repository ? {} : { PLUMBLINE_CACHE: join(root, "cache") };
    const server = await startServer(repository ?? join(root, name), flags, env);
    context.after(() => server.stop());
    const limit = repository ? 0.04 : 0.004;
    for (const [adapter, due] of Object.entries({ test: base, ...adapters })) {
      const error = medianGap(await promptLogprobs(server, adapter, prompt), due);
      const effect = medianGap(due, base);
      console.log(`${name}, ${adapter}: median logprob error ${error.toFixed(4)}, in a change of ${effect.toFixed(2)}`);
      assert.ok(error < limit, `${adapter}: the median error is ${error}`);
      assert.ok(adapter === "test" || effect > 10 * error, `${adapter} changes too little to tell`);
    }
  });
}
