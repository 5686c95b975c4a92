// lm-eval and `vllm bench serve` against the real SmolLM2. run.sh installs them, and runs this.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { plumbline } from "../../support/sandbox.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { startServer, suiteServer } from "../../support/server.ts";
import { SMOLLM } from "../../support/smollm.ts";

const file = scratchFiles();

/** With a home of its own, no network but loopback, and no telemetry. */
function run(program, ...words) {
  const env = {
    PATH: "/usr/bin:/bin",
    HOME: file(""),
    HF_HUB_CACHE: join(process.env.HF_HOME ?? join(homedir(), ".cache/huggingface"), "hub"),
    ...{ HF_HUB_OFFLINE: "1", HF_HUB_DISABLE_TELEMETRY: "1", VLLM_NO_USAGE_STATS: "1", DO_NOT_TRACK: "1" },
  };
  return promisify(execFile)(join(process.env.PLUMBLINE_HARNESSES, "bin", program), words, { env, cwd: file("") });
}

const QUESTIONS = [
  ["What is the capital of France?", "Paris", "Madrid", "a kind of cheese"],
  ["Which animal says moo?", "The cow", "The owl", "Le canard à l'orange"],
  ["What is two plus two?", "Four", "Nineteen", "-7"],
  ["What do bees make?", "Honey", "Steel\nand glass", "蜂蜜ではない"],
].map(([question, ...choices]) => ({ question, choices, answer: choices[0] }));

const TASKS = {
  picking: { output_type: "multiple_choice", doc_to_choice: "choices", doc_to_target: 0 },
  writing: { output_type: "generate_until", generation_kwargs: { until: ["\n"], max_gen_toks: 8, temperature: 0 } },
  reading: { output_type: "loglikelihood_rolling", doc_to_text: "", doc_to_target: "question" },
};
const data_files = { test: file("questions.jsonl", QUESTIONS.map((each) => JSON.stringify(each)).join("\n")) };
for (const [task, settings] of Object.entries(TASKS)) {
  const source = { dataset_path: "json", dataset_kwargs: { data_files }, test_split: "test" };
  const texts = { doc_to_text: "Question: {{question}}\nAnswer:", doc_to_target: "answer" };
  file(`${task}.yaml`, JSON.stringify({ task, ...source, ...texts, ...settings }));
}

/** Each task's responses. */
async function evaluate(name, model, settings, ...more) {
  const tasks = ["--include_path", file(""), "--tasks", Object.keys(TASKS).join(), "--log_samples"];
  await run("lm_eval", "--model", model, "--model_args", settings, "--output_path", file(name), ...tasks, ...more);
  const responses = (task) =>
    readFileSync(globSync(`${file(name)}/*/samples_${task}_*`)[0], "utf8")
      .trim()
      .split("\n")
      .flatMap((line) => JSON.parse(line).filtered_resps);
  const scores = [...responses("picking").map(([score]) => score), ...responses("reading")].map(Number);
  return { scores, texts: responses("writing") };
}

describe("evaluation and benchmark tools", () => {
  const server = suiteServer(() => startServer(SMOLLM, ["--max-model-len", "2048"]));

  test("lm-eval with the server's tokenizer agrees with its own Transformers back end", async () => {
    const remote = `model=test,base_url=${server.url}/v1/completions,tokenizer_backend=remote`;
    const ours = await evaluate("ours", "local-completions", remote);
    const theirs = await evaluate("hf", "hf", `pretrained=${SMOLLM},dtype=float32`, "--device=cpu");
    const errors = theirs.scores.map((score, at) => Math.abs(ours.scores[at] / score - 1));
    console.log(`${errors.length} log-likelihoods differ by at most ${(100 * Math.max(...errors)).toFixed(2)}%`);
    assert.ok(errors.length === 16 && errors.every((error) => error < 0.03), `${errors}`);
    assert.deepEqual(ours.texts, theirs.texts);
  });

  for (const [backend, endpoint] of [
    ["openai", "/v1/completions"],
    ["openai-chat", "/v1/chat/completions"],
  ]) {
    test(`vllm bench serve loads ${endpoint}, and plumbline bench takes its flags and has its figures`, async () => {
      const line = `bench serve --backend ${backend} --endpoint ${endpoint} --base-url ${server.url} --model test
        --dataset-name random --random-input-len 64 --random-output-len 32 --num-prompts 16 --max-concurrency 4
        --ignore-eos`.split(/\s+/);
      await run("vllm", ...line, "--tokenizer", SMOLLM, "--save-result", "--result-filename", `${backend}.json`);
      const theirs = JSON.parse(readFileSync(file(`${backend}.json`), "utf8"));
      const ours = JSON.parse((await plumbline([...line, "--json"]).done).stdout);
      for (const result of [theirs, ours]) {
        assert.deepEqual([result.completed, result.failed, result.total_output_tokens], [16, 0, 512]);
      }
      for (const name of ["output_throughput", "median_ttft_ms", "median_tpot_ms", "median_itl_ms", "p99_itl_ms"]) {
        console.log(`${name}: ${theirs[name].toFixed(1)} by vLLM, ${ours[name].toFixed(1)} by Plumbline`);
      }
    });
  }
});
