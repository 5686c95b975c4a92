// Embeddings and reranker scores against Transformers.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { needsPython, python } from "../support/needs.ts";
import { cosine, embed, post, scores, scratchFolder } from "../support/pooling.ts";
import { startServer } from "../support/server.ts";
import { needsSmolLM } from "../support/smollm.ts";

const [EMBEDDER, RERANKER] = ["sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"];
const timeout = 600_000;
const skip = needsPython();
// Where one model can be had from the hub, so can the others.
const skipReal = skip || (await needsSmolLM());
const root = scratchFolder();
after(() => rmSync(root, { recursive: true, force: true }));

let answers = null;
function expected(name) {
  const script = fileURLToPath(new URL("pooling.py", import.meta.url));
  answers ??= promisify(execFile)(python, ["-B", script, root, ...(skipReal ? [] : [EMBEDDER, RERANKER])], {
    env: { ...process.env, OMP_NUM_THREADS: "1", HF_HUB_DISABLE_TELEMETRY: "1" },
  }).then(() => JSON.parse(readFileSync(join(root, "expected.json"), "utf8")));
  return answers.then((all) => all[name]);
}

async function checkVectors(server, name, cases) {
  const texts = cases.map(({ text }) => text);
  for (const { text, tokens } of cases) {
    assert.deepEqual((await post(server, "/tokenize", { prompt: text })).tokens, tokens, text);
  }
  const worst = Math.min(...(await embed(server, texts)).map((ours, at) => cosine(ours, cases[at].vector)));
  console.log(`${name}: least cosine ${worst.toFixed(7)}`);
  assert.ok(worst > 0.999, `the least cosine is ${worst}`);
}

async function checkLogits(server, name, cases) {
  const [queries, documents] = ["query", "document"].map((key) => cases.map((pair) => pair[key]));
  const logits = await scores(server, queries, documents, { use_activation: false });
  const worst = Math.max(...logits.map((ours, at) => Math.abs(ours - cases[at].logit)));
  console.log(`${name}: largest logit error ${worst.toFixed(4)}`);
  assert.ok(worst < 0.1, `the largest error is ${worst}`);
}

const CHECKS = {
  [EMBEDDER]: checkVectors,
  [RERANKER]: checkLogits,
  qwen3_embedder: checkVectors,
  qwen3_classifier: checkLogits,
};

for (const [name, check] of Object.entries(CHECKS)) {
  const isReal = name.includes("/");
  test(`${name} matches Transformers`, { skip: isReal ? skipReal : skip, timeout }, async () => {
    const cases = await expected(name);
    const [model, flags] = isReal ? [name, []] : [join(root, name), ["--max-model-len", "2048"]];
    const server = await startServer(model, flags, { PLUMBLINE_CACHE: join(root, "cache") });
    try {
      await check(server, name, cases);
    } finally {
      await server.stop();
    }
  });
}
