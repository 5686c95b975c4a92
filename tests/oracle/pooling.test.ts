// Embeddings, reranker scores and class probabilities against Transformers.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { EFFORT } from "../support/fuzz.ts";
import { needsPython, python } from "../support/needs.ts";
import { assertClose, cosine, embed, post, scores, scratchFolder } from "../support/pooling.ts";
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
  const encoders = Object.keys(ENCODERS).filter((each) => !(skipReal && each.includes("/")));
  answers ??= promisify(execFile)(
    python,
    ["-B", script, root, `${encoders}`, ...(skipReal ? [] : [EMBEDDER, RERANKER])],
    {
      env: { ...process.env, OMP_NUM_THREADS: "1", HF_HUB_DISABLE_TELEMETRY: "1" },
    },
  ).then(() => JSON.parse(readFileSync(join(root, "expected.json"), "utf8")));
  return answers.then((all) => all[name]);
}

async function checkTokens(server, cases) {
  for (const { text, tokens } of cases) {
    assert.deepEqual((await post(server, "/tokenize", { prompt: text })).tokens, tokens, text);
  }
  return cases.map(({ text }) => text);
}

async function checkClasses(server, name, cases) {
  const input = await checkTokens(server, cases);
  const ask = async (more) => (await post(server, "/pooling", { input, ...more })).data.map(({ data }) => data);
  const of = (key) => cases.map((each) => each[key]);
  const [logits, due] = [await ask({ use_activation: false }), of("logits")].map((values) => values.flat(2));
  console.log(`${name}: largest logit error ${Math.max(...due.map((x, at) => Math.abs(x - logits[at]))).toFixed(4)}`);
  assertClose(logits, due, 0.05);
  assertClose((await ask({})).flat(2), of("probs").flat(2), 0.02);
  if (!cases[0].label) return;
  const { data } = await post(server, "/classify", { input });
  for (const [at, { label, probs }] of cases.entries()) {
    assertClose(data[at].probs, probs, 0.02);
    const [first, second] = probs.toSorted((a, b) => b - a);
    if (first - second > 0.04) assert.equal(data[at].label, label);
  }
}

async function checkVectors(server, name, cases) {
  const texts = await checkTokens(server, cases);
  for (const { text, rows } of cases.filter(({ rows }) => rows)) {
    const [{ data }] = (await post(server, "/pooling", { input: text, task: "token_embed" })).data;
    assert.equal(data.length, rows.length);
    for (const [at, row] of rows.entries()) assert.ok(cosine(data[at], row) > 0.999, `token ${at}`);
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

const ENCODERS = {
  xlmr_embedder: checkVectors,
  roberta_reranker: checkLogits,
  distilbert_classifier: checkClasses,
  modern_reranker: checkLogits,
  nomic_embedder: checkVectors,
  gemma_embedder: checkVectors,
  "ibm-granite/granite-embedding-small-english-r2": checkVectors,
  ...(EFFORT > 1 && {
    xlmr_reranker: checkLogits,
    bert_tagger: checkClasses,
    modern_classifier: checkClasses,
    modern_tagger: checkClasses,
    qwen3_labeller: checkClasses,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": checkVectors,
    "sentence-transformers/distiluse-base-multilingual-cased-v2": checkVectors,
    "sentence-transformers/all-distilroberta-v1": checkVectors,
    "ibm-granite/granite-embedding-107m-multilingual": checkVectors,
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1": checkLogits,
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": checkClasses,
    "dslim/bert-base-NER": checkClasses,
    "FacebookAI/xlm-roberta-base": checkVectors,
    "answerdotai/ModernBERT-base": checkVectors,
  }),
};

const CHECKS = {
  ...ENCODERS,
  [EMBEDDER]: checkVectors,
  [RERANKER]: checkLogits,
  qwen3_embedder: checkVectors,
  qwen3_classifier: checkLogits,
  llama_last: checkVectors,
  qwen2_mean: checkVectors,
};

const FLAGS = {
  llama_last: ["--convert", "embed"],
  qwen2_mean: ["--runner", "pooling", "--pooler-config.pooling_type", "MEAN"],
};

for (const [name, check] of Object.entries(CHECKS)) {
  const isReal = name.includes("/");
  test(`${name} matches Transformers`, { skip: isReal ? skipReal : skip, timeout }, async () => {
    const cases = await expected(name);
    const model = isReal ? name : join(root, name);
    const flags = name in ENCODERS ? ["--max-model-len", "512"] : isReal ? [] : ["--max-model-len", "2048"];
    const server = await startServer(model, [...flags, ...(FLAGS[name] ?? [])], {
      PLUMBLINE_CACHE: join(root, "cache"),
    });
    try {
      await check(server, name, cases);
    } finally {
      await server.stop();
      rmSync(join(root, "cache"), { recursive: true, force: true });
    }
  });
}
