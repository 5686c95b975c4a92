// Transformers is the reference. One Python process writes every checkpoint and its answers; then each is served.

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
import { CASES } from "./cases.ts";

const timeout = 600_000;
const skip = needsPython();
const skipReal = skip || (await needsSmolLM());
const GPT2 = EFFORT > 1 ? "openai-community/gpt2" : "distilbert/distilgpt2";
const root = mkdtempSync(join(tmpdir(), "plumbline-oracle-"));
after(() => rmSync(root, { recursive: true, force: true }));

let answers = null;
function expected(name) {
  const real = skipReal ? [] : [SMOLLM, GPT2].map((repository) => ({ name: repository, repository }));
  const cases = JSON.stringify([...CASES, ...real]);
  const script = fileURLToPath(new URL("oracle.py", import.meta.url));
  answers ??= promisify(execFile)(python, ["-B", script, root, cases], {
    env: { ...process.env, OMP_NUM_THREADS: "1", HF_HUB_DISABLE_TELEMETRY: "1" },
  }).then(() => JSON.parse(readFileSync(join(root, "expected.json"), "utf8")));
  return answers.then((all) => all[name]);
}

async function post(server, path, body) {
  const headers = { "content-type": "application/json" };
  const response = await server.fetch(path, {
    method: "POST",
    headers,
    body: JSON.stringify({ model: "test", ...body }),
  });
  assert.equal(response.status, 200, await response.clone().text());
  return response.json();
}

async function checkLogprobs(server, name, { prompt, logprobs }, limit) {
  const { choices } = await post(server, "/v1/completions", { prompt, echo: true, logprobs: 0, max_tokens: 1 });
  const ours = choices[0].logprobs.token_logprobs.slice(1, prompt.length);
  const errors = logprobs.map((logprob, at) => Math.abs(logprob - ours[at])).sort((a, b) => a - b);
  const [median, ninetieth] = [0.5, 0.9].map((share) => errors[Math.floor(share * errors.length)]);
  console.log(`${name}: median logprob error ${median.toFixed(4)}`);
  assert.ok(median < limit, `the median error is ${median}`);
  // A wider limit, since rounding can flip a close choice of expert.
  assert.ok(ninetieth < 6 * limit, `a tenth of the errors are over ${ninetieth}`);
}

/** Decodes from a cached prefix of the prompt, and compares that with one pass over the same tokens. */
async function checkDecoding(server, { prompt }) {
  const ask = async (tokens, more) => {
    const body = { prompt: tokens, temperature: 0, ignore_eos: true, logprobs: 0, return_token_ids: true, ...more };
    const { choices, usage } = await post(server, "/v1/completions", body);
    return { ...choices[0], cached: usage.prompt_tokens_details?.cached_tokens };
  };
  const begun = await ask(prompt.slice(0, 100), { max_tokens: 4, cache_salt: "a" });
  const longer = [...prompt.slice(0, 100), ...begun.token_ids, ...prompt.slice(100)];
  const resumed = await ask(longer, { max_tokens: 8, cache_salt: "a" });
  assert.ok(resumed.cached >= 100, `${resumed.cached} tokens were cached`);
  const whole = await ask([...longer, ...resumed.token_ids], { max_tokens: 1, echo: true });
  const due = whole.logprobs.token_logprobs.slice(longer.length);
  const errors = resumed.logprobs.token_logprobs.map((logprob, at) => Math.abs(logprob - due[at]));
  assert.ok(errors.toSorted((a, b) => a - b)[5] < 0.01, `the errors are ${errors}`);
}

/** The texts whose tokens differ from those of Transformers. */
async function mistokenised(server, { texts }) {
  const differing = [];
  for (const { text, tokens } of texts) {
    const ours = await post(server, "/tokenize", { prompt: text });
    if (`${ours.tokens}` !== `${tokens}`) differing.push(text);
  }
  return differing;
}

for (const { name, precision, overrides } of CASES) {
  test(`${name} matches Transformers`, { skip, timeout }, async () => {
    const answer = await expected(name);
    const flags = ["--max-model-len", "256", ...(overrides ? ["--hf-overrides", JSON.stringify(overrides)] : [])];
    const server = await startServer(join(root, name), flags, { PLUMBLINE_CACHE: join(root, "cache") });
    try {
      await checkLogprobs(server, name, answer, precision === "f32" ? 0.003 : 0.04);
      assert.deepEqual(await mistokenised(server, answer), []);
      if (precision === "f32") await checkDecoding(server, answer);
    } finally {
      await server.stop();
    }
  });
}

test("SmolLM2 has the tokens, logprobs and greedy replies of Transformers", { skip: skipReal, timeout }, async () => {
  const answer = await expected(SMOLLM);
  const server = await startServer(SMOLLM, ["--max-model-len", "512"]);
  try {
    await checkLogprobs(server, SMOLLM, answer, 0.04);
    assert.deepEqual(await mistokenised(server, answer), []);
    for (const { messages, tokens, reply } of answer.chats) {
      assert.deepEqual((await post(server, "/tokenize", { messages })).tokens, tokens);
      const { choices } = await post(server, "/v1/chat/completions", { messages, temperature: 0, max_tokens: 20 });
      assert.equal(choices[0].message.content, reply);
    }
  } finally {
    await server.stop();
  }
});

test("GPT-2 has the tokens and logprobs of Transformers, to its last position", {
  skip: skipReal,
  timeout,
}, async () => {
  const answer = await expected(GPT2);
  const server = await startServer(GPT2);
  try {
    await checkLogprobs(server, GPT2, answer, 0.003);
    assert.deepEqual(await mistokenised(server, answer), []);
    await assert.rejects(post(server, "/v1/completions", { prompt: answer.prompt, max_tokens: 2 }), /1024/);
    const messages = [{ role: "user", content: "Hi" }];
    await assert.rejects(post(server, "/v1/chat/completions", { messages }), /no chat template/);
  } finally {
    await server.stop();
  }
});
