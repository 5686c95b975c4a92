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
import { checkHead } from "./heads.ts";
import { checkSteering } from "./steering.ts";

const timeout = 600_000;
const skip = needsPython();
const skipReal = skip || (await needsSmolLM());
const CHATTING = EFFORT > 1 ? [SMOLLM, "ibm-granite/granite-4.0-350m"] : [SMOLLM];
const GPT2 = EFFORT > 1 ? "openai-community/gpt2" : "distilbert/distilgpt2";
const root = mkdtempSync(join(tmpdir(), "plumbline-oracle-"));
after(() => rmSync(root, { recursive: true, force: true }));

let answers = null;
function expected(name) {
  const real = skipReal
    ? []
    : [...CHATTING, GPT2].map((repository) => ({
        name: repository,
        repository,
        fillsContext: EFFORT > 1 && repository === GPT2,
      }));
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

/** Decodes from a cached prefix, and compares that with one pass over the same tokens. A bias picks the token. */
async function checkDecoding(server, { prompt }) {
  const ask = async (tokens, more) => {
    const body = { prompt: tokens, temperature: 0, logit_bias: { 300: 100 }, logprobs: 0, ...more };
    const { choices, usage } = await post(server, "/v1/completions", body);
    return { logprobs: choices[0].logprobs.token_logprobs, cached: usage.prompt_tokens_details?.cached_tokens };
  };
  const reply = new Array(8).fill(300);
  await ask(prompt.slice(0, 100), { max_tokens: reply.length, cache_salt: "a" });
  const longer = [...prompt.slice(0, 100), ...reply, ...prompt.slice(100)];
  const resumed = await ask(longer, { max_tokens: reply.length, cache_salt: "a" });
  assert.ok(resumed.cached >= 100, `${resumed.cached} tokens were cached`);
  const whole = await ask([...longer, ...reply], { max_tokens: 1, echo: true });
  const errors = resumed.logprobs.map((logprob, at) => Math.abs(logprob - whole.logprobs[longer.length + at]));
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

for (const { name, precision, overrides, published, limit = 0.04 } of CASES) {
  test(`${name} matches Transformers`, { skip, timeout }, async () => {
    const answer = await expected(name);
    if (answer.head) await checkHead(join(root, name), name, answer.head);
    const flags = ["--max-model-len", "256", ...(overrides ? ["--hf-overrides", JSON.stringify(overrides)] : [])];
    if (published) flags.push("--enable-prompt-tokens-details");
    const server = await startServer(join(root, name), flags, { PLUMBLINE_CACHE: join(root, "cache") });
    try {
      await checkLogprobs(server, name, answer, precision === "f32" ? 0.003 : limit);
      assert.deepEqual(await mistokenised(server, answer), []);
      if (published) await checkDecoding(server, answer);
    } finally {
      await server.stop();
    }
  });
}

for (const model of CHATTING) {
  test(`${model} has the tokens, logprobs and greedy replies of Transformers`, {
    skip: skipReal,
    timeout,
  }, async () => {
    const answer = await expected(model);
    const server = await startServer(model, ["--max-model-len", "512"]);
    try {
      await checkLogprobs(server, model, answer, 0.04);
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
}

test("GPT-2 has the tokens and logprobs of Transformers", {
  skip: skipReal,
  timeout,
}, async () => {
  const answer = await expected(GPT2);
  const server = await startServer(GPT2, ["--max-logprobs", "-1"]);
  try {
    await checkLogprobs(server, GPT2, answer, 0.003);
    await checkSteering(server, answer.steered);
    assert.deepEqual(await mistokenised(server, answer), []);
    await assert.rejects(post(server, "/v1/completions", { prompt: new Array(1025).fill(64) }), /1024/);
    const messages = [{ role: "user", content: "Hi" }];
    await assert.rejects(post(server, "/v1/chat/completions", { messages }), /no chat template/);
  } finally {
    await server.stop();
  }
});
