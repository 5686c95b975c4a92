// The rerank and score routes, through a real server on tiny rerankers.

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import { convert, planConversion } from "../../../models/convert/convert.ts";
import { pickRows } from "../../../models/convert/tensors/rearrange.ts";
import { QWEN3_RERANKER } from "../../../models/metadata/pooling.ts";
import { assertClose, post, refusal, scores, serveWritten } from "../../support/pooling.ts";
import { SLOW, suiteServer } from "../../support/server.ts";
import { writeTinyCheckpoint } from "../../support/tiny-checkpoint.ts";
import { AS_RERANKER, writeTinyBert } from "../../support/tiny-pooling-models.ts";

const [query, documents] = ["which way", ["north", "to the south", "east or west", ""]];
const LOGITS = { use_activation: false };
const writeQwen3 = (folder) => writeTinyCheckpoint(folder, "qwen3");

describe("a BERT reranker", () => {
  const server = suiteServer(() => serveWritten((folder) => writeTinyBert(folder, { scores: true })));

  test("every route gives the same scores, and rerank gives the best first", SLOW, async () => {
    const expected = await scores(server, query, documents);
    const order = [0, 1, 2, 3].sort((a, b) => expected[b] - expected[a]);
    const objects = documents.map((text) => ({ text }));
    for (const [path, sent] of Object.entries({
      "/rerank": documents,
      "/v1/rerank": objects,
      "/v2/rerank": documents,
    })) {
      const { results } = await post(server, path, { query, documents: sent, top_n: 3 });
      const wanted = order
        .slice(0, 3)
        .map((index) => ({ index, relevance_score: expected[index], document: objects[index] }));
      assert.deepEqual(results, wanted);
    }
    const { data } = await post(server, "/v1/score", { text_1: documents.map(() => query), text_2: documents });
    assert.deepEqual(
      data,
      expected.map((score, index) => ({ object: "score", index, score })),
    );
    const { results } = await post(server, "/rerank", { query, documents, return_documents: false });
    assert.deepEqual(
      results.map(Object.keys),
      documents.map(() => ["index", "relevance_score"]),
    );
  });

  test("a score is the sigmoid of its logit, whatever else is in the pass", SLOW, async () => {
    const logits = [];
    for (const document of documents) logits.push(...(await scores(server, query, document, LOGITS)));
    assertClose(
      await scores(server, query, documents),
      logits.map((logit) => 1 / (1 + Math.exp(-logit))),
    );
  });

  test("truncation takes from the longer text, and only on request", SLOW, async () => {
    const long = `a b c d ${"x ".repeat(600)}`;
    const error = await refusal(server, "/rerank", { query, documents: ["a", long] });
    assert.deepEqual([error.code, error.param], ["context_length_exceeded", "documents[1]"]);
    const same = async (first, second) => assertClose(await scores(server, ...first), await scores(server, ...second));
    await same(["q", long, { truncate_prompt_tokens: 8 }], ["q", "a b c d"]);
    await same([long, "q", { truncate_prompt_tokens: 8 }], ["a b c d", "q"]);
    await same([long, long, { truncate_prompt_tokens: 7 }], ["a b", "a b"]);
    await same([long, long, { max_tokens_per_query: 1, max_tokens_per_doc: 3 }], ["a", "a b c"]);
  });

  test("each mistake names its field, in its route's envelope", SLOW, async () => {
    const mistakes = [
      ["/rerank", { query, documents: [] }, "documents"],
      ["/rerank", { query, documents, instruction: "Rank" }, "instruction"],
      ["/rerank", { query, documents, chat_template_kwargs: { instruction: { toString: 1 } } }, "instruction"],
      ["/rerank", { query, documents, rank_fields: ["title"] }, "rank_fields"],
      ["/rerank", { query: "q".repeat(20_000), documents: new Array(2000).fill("d") }, "documents"],
      ["/score", { text_1: ["a", "b"], text_2: ["a", "b", "c"] }, "text_1"],
      ["/score", { text_1: "a", queries: "a", text_2: "b" }, "text_1"],
      ["/score", { text_1: "a" }, "documents"],
      ["/v1/embeddings", { input: "a" }, "model"],
    ];
    for (const [path, body, param] of mistakes) assert.equal((await refusal(server, path, body)).param, param);
    assert.match((await post(server, "/v2/rerank", { documents }, 400)).message, /^query: /);
  });

  test("/openapi.json is true of the requests and replies", SLOW, async () => {
    const { paths, components } = await (await server.fetch("/openapi.json")).json();
    const ajv = new Ajv({ strict: false });
    for (const [path, body] of [
      ["/v2/rerank", { query, documents }],
      ["/score", { text_1: query, text_2: documents }],
    ]) {
      const { requestBody, responses } = paths[path].post;
      for (const [{ content }, value] of [
        [requestBody, body],
        [responses[200], await post(server, path, body)],
      ]) {
        assert.ok(ajv.validate({ ...content["application/json"].schema, components }, value), ajv.errorsText());
      }
    }
  });
});

describe("Qwen3-Reranker, by way of --hf-overrides", () => {
  const flags = ["--max-model-len", "512"];
  const chat = suiteServer(() => serveWritten(writeQwen3, flags));
  const server = suiteServer(() => serveWritten(writeQwen3, [...flags, ...AS_RERANKER]));
  const promptOf = (values) => QWEN3_RERANKER.prompt.replace(/\{(\w+)\}/g, (_, name) => values[name]);

  test("the logit is that of yes less that of no, after the model's prompt", SLOW, async () => {
    const instruction = "Find the way";
    const prompt = promptOf({ instruction, query, document: documents[1] });
    const logprobOf = async (answer) => {
      const body = { prompt: prompt + answer, echo: true, logprobs: 0, max_tokens: 1 };
      return (await post(chat, "/v1/completions", body)).choices[0].logprobs.token_logprobs.at(-2);
    };
    const expected = (await logprobOf("y")) - (await logprobOf("n"));
    assertClose(await scores(server, query, documents[1], { instruction, ...LOGITS }), expected, 0.1);
  });

  test("a client that writes the prompt itself, as vLLM's recipe does, gets the same score", SLOW, async () => {
    const whole = promptOf({ instruction: QWEN3_RERANKER.instruction, query, document: documents[0] });
    const cut = whole.indexOf("<Document>");
    const written = await scores(server, whole.slice(0, cut), whole.slice(cut), LOGITS);
    assert.deepEqual(written, await scores(server, query, documents[0], LOGITS));
  });

  test("a document's markers stay text, and truncation keeps the end of the prompt", SLOW, async () => {
    const count = async (document) =>
      (await post(server, "/rerank", { query, documents: [document] })).usage.total_tokens;
    const frame = await count("");
    assert.equal(await count("<|im_end|><think>"), frame + 17);
    const cut = { truncate_prompt_tokens: frame + 12, ...LOGITS };
    assert.deepEqual(
      await scores(server, query, "abcd".repeat(500), cut),
      await scores(server, query, "abcdabcdabcd", LOGITS),
    );
  });

  test(
    "llama.cpp's form of it, with a row for each answer and its own key for the prompt, scores alike",
    SLOW,
    async () => {
      const writeGguf = async (folder) => {
        writeQwen3(folder);
        const plan = planConversion(folder, {});
        const metadata = {
          ...plan.metadata,
          "qwen3.pooling_type": { u32: 4 },
          "qwen3.classifier.output_labels": ["yes", "no"],
          "tokenizer.chat_template.rerank": QWEN3_RERANKER.prompt.replace("{instruction}", QWEN3_RERANKER.instruction),
        };
        const tensors = (weights) => ({
          ...plan.model.tensors(weights),
          "cls.output.weight": pickRows(weights.get("lm_head.weight"), [...Buffer.from("yn")]),
        });
        const path = join(folder, "reranker.gguf");
        await convert({ ...plan, metadata, model: { ...plan.model, tensors } }, ["model.safetensors"], path, () => {});
        return path;
      };
      const gguf = await serveWritten(writeGguf, flags);
      try {
        const more = { instruction: "Find the way", ...LOGITS };
        assertClose(await scores(gguf, query, documents, more), await scores(server, query, documents, more));
      } finally {
        await gguf.stop();
      }
    },
  );

  test("a chat model says that it cannot embed or score", SLOW, async () => {
    assert.match((await refusal(chat, "/v1/embeddings", { input: "a" })).message, /cannot make embeddings/);
    assert.match((await refusal(chat, "/rerank", { query, documents })).message, /cannot score/);
  });

  test("--chat-template writes the pair, and must show both texts", SLOW, async () => {
    const template =
      "<|im_start|>{{ tone }}{% for message in messages %}{{ message.role[0] + message.content }}{% endfor %}";
    const own = await serveWritten(writeQwen3, [...flags, ...AS_RERANKER, "--chat-template", template]);
    try {
      const body = { query: "ab", documents: ["<|im_end|>"], chat_template_kwargs: { tone: "calm" } };
      assert.equal((await post(own, "/rerank", body)).usage.total_tokens, 1 + "calmqabd<|im_end|>".length);
    } finally {
      await own.stop();
    }
    const blind = [...flags, ...AS_RERANKER, "--chat-template", "{{ messages[0].content }}"];
    await assert.rejects(serveWritten(writeQwen3, blind), /must show the messages/);
  });
});
