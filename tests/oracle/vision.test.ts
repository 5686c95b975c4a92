// Chats with pictures, through a real server, against Transformers and each family's own processor.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { hasFlag } from "../../bench/machine.ts";
import { EFFORT } from "../support/fuzz.ts";
import { needsPython, python } from "../support/needs.ts";
import { scratchFiles } from "../support/scratch.ts";
import { startServer } from "../support/server.ts";
import { needsSmolLM } from "../support/smollm.ts";

const SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct";
/**
 * On the mean error of a chat's logprobs. BF16 instructions round their inputs. So does Transformers in BF16, which is
 * 0.008 to 0.018 from its own F32 on the random models, and 0.09 to 0.29 on the real one.
 */
const LIMITS = hasFlag("avx512_bf16")
  ? { f32: 0.003, bf16: 0.015, real: 0.06 }
  : { f32: 0.003, bf16: 0.003, real: 0.02 };
const timeout = 600_000;
const skip = needsPython();
const skipReal = skip || (await needsSmolLM(SMOLVLM));
const root = scratchFiles()("");

/** The family in vision_models.py, a size that its processor leaves as it is, and other settings for that. */
const FAMILIES = [
  ["idefics3", [96, 64], { do_image_splitting: false }],
  ["qwen2.5-vl", [252, 168], { size: { shortest_edge: 3136, longest_edge: 12_544 } }],
  ["qwen3-vl", [288, 160], { size: { shortest_edge: 40_000, longest_edge: 90_000 } }],
  ["qwen3.5", [192, 192], { resample: 2 }],
  ["gemma3", [64, 64], { do_pan_and_scan: true, pan_and_scan_min_crop_size: 40 }],
  ["gemma4", [120, 84], { resample: 2 }],
  ["gemma4-edge", [120, 84], { max_soft_tokens: 140 }],
  ["mistral3", [168, 112], { size: { longest_edge: 84 } }],
];
const KIN = [
  ["smolvlm", [96, 64], { size: { longest_edge: 64 } }],
  ["qwen3-vl-moe", [288, 160], { resample: 2 }],
  ["qwen3.5-moe", [192, 192], { resample: 2 }],
  ["gemma4-unified", [120, 84], { resample: 2 }],
];

const randomCase = (precision) => (row) => {
  const [family, onGrid, settings] = row;
  const chats = [
    { parts: [onGrid, "What is this?"] },
    { parts: ["Look: ", [331, 203]] },
    { parts: [[13, 29], "?"] },
    { parts: ["First ", [75, 150], " and then ", [210, 97], " Which?"] },
    { parts: [[171, 83], "And so?"], settings },
  ];
  return { name: `${family} in ${precision}`, family, precision, chats };
};
const CASES = [
  ...FAMILIES.map(randomCase("f32")),
  ...(EFFORT > 1 ? [...KIN.map(randomCase("f32")), ...[...FAMILIES, ...KIN].map(randomCase("bf16"))] : []),
];

/** A tile takes seconds. The first chat has one, and the second has three. */
const question = "What colour is the circle?";
const REAL_CHATS = [
  { parts: [[300, 211], question], settings: { do_image_splitting: false }, steps: 6 },
  { parts: [[640, 301], question], settings: { size: { longest_edge: 1024 } }, steps: 12 },
].slice(0, EFFORT > 1 ? 2 : 1);

let answers = null;
function expected(name) {
  const real = skipReal ? [] : [{ name: SMOLVLM, repository: SMOLVLM, chats: REAL_CHATS }];
  const script = fileURLToPath(new URL("vision.py", import.meta.url));
  answers ??= promisify(execFile)(python, ["-B", script, root, JSON.stringify([...CASES, ...real])], {
    env: { ...process.env, OMP_NUM_THREADS: "1", HF_HUB_DISABLE_TELEMETRY: "1" },
  }).then(() => JSON.parse(readFileSync(join(root, "expected.json"), "utf8")));
  return answers.then((all) => all[name]);
}

async function post(server, path, body) {
  const response = await server.fetch(path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: "test", ...body }),
  });
  assert.equal(response.status, 200, await response.clone().text());
  return response.json();
}

/** Over each step's best logprobs, rank by rank. */
function meanError(steps, reference) {
  const errors = steps.flatMap((step, at) => step.map((logprob, rank) => Math.abs(logprob - reference[at][rank])));
  return errors.reduce((sum, error) => sum + error) / errors.length;
}

/** Checks the prompt's tokens, and gives the reply's text and the error of its logprobs. */
async function ask(server, { settings }, { content, tokens, logprobs, forced }) {
  const chat = { messages: [{ role: "user", content }], mm_processor_kwargs: settings };
  assert.deepEqual((await post(server, "/tokenize", chat)).tokens, tokens);
  const sampling = { temperature: 0, max_tokens: logprobs.length, logprobs: true, top_logprobs: logprobs[0].length };
  const logit_bias = forced === null ? undefined : { [forced]: 100 };
  const { choices, usage } = await post(server, "/v1/chat/completions", { ...chat, ...sampling, logit_bias });
  assert.equal(usage.prompt_tokens, tokens.length);
  const ours = choices[0].logprobs.content.map((step) => step.top_logprobs.map(({ logprob }) => logprob));
  if (forced !== null) assert.equal(ours.length, logprobs.length);
  return { text: choices[0].message.content, error: meanError(ours, logprobs) };
}

for (const { name, precision, chats } of CASES) {
  test(`${name} sees as Transformers does`, { skip, timeout }, async () => {
    const answer = await expected(name);
    const env = { PLUMBLINE_CACHE: join(root, "cache") };
    const server = await startServer(join(root, name), ["--max-model-len", "1024"], env);
    try {
      const errors = [];
      for (const [at, chat] of chats.entries()) errors.push((await ask(server, chat, answer[at])).error);
      const [worst, wrong] = [Math.max(...errors), meanError(answer[0].wrong, answer[0].logprobs)];
      console.log(`${name}: mean logprob error ${worst.toFixed(4)} at worst; ${wrong.toFixed(4)} with a wrong tower`);
      assert.ok(worst < LIMITS[precision], `the errors are ${errors}`);
      assert.ok(wrong > 5 * LIMITS.f32, `a wrong tower's error is only ${wrong}`);
    } finally {
      await server.stop();
    }
  });
}

test("SmolVLM has the tokens, logprobs and greedy replies of Transformers", { skip: skipReal, timeout }, async () => {
  const answer = await expected(SMOLVLM);
  const server = await startServer(SMOLVLM, ["--max-model-len", "512"]);
  try {
    for (const [at, chat] of REAL_CHATS.entries()) {
      const { text, error } = await ask(server, chat, answer[at]);
      console.log(`${SMOLVLM}: mean logprob error ${error.toFixed(4)}, in ${JSON.stringify(text)}`);
      assert.match(text, /red/i);
      assert.equal(text, answer[at].reply);
      assert.ok(error < LIMITS.real, `the error is ${error}`);
    }
  } finally {
    await server.stop();
  }
});
