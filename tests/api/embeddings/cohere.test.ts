// /v2/embed, and an embedder's /pooling, through a real server on a tiny model.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertClose, cosine, embed, post, refusal, serveWritten } from "../../support/pooling.ts";
import { SLOW, suiteServer } from "../../support/server.ts";
import { declarePooling, POSITIONS, WIDTH, writeJson, writeTinyBert } from "../../support/tiny-pooling-models.ts";

const ROUNDING = 0.012;
const texts = ["a cat", "the dog"];
const mean = (rows) => rows[0].map((_, at) => rows.reduce((sum, row) => sum + row[at], 0) / rows.length);

function write(folder, pooling = {}) {
  writeTinyBert(folder);
  declarePooling(folder, { pooling_mode: "mean", ...pooling });
  const prompts = { query: "ask ", document: "", passage: "tell ", STS: "like " };
  writeJson(folder, "config_sentence_transformers.json", { prompts });
}

const vectors = async (server, body) => (await post(server, "/v2/embed", { texts, ...body })).embeddings.float;
const tokenRows = async (server, input, more = {}) =>
  (await post(server, "/pooling", { input, task: "token_embed", ...more })).data.map(({ data }) => data);

describe("an embedder with prompts", () => {
  const server = suiteServer(() => serveWritten(write, ["--auto-truncate"]));
  const fault = async (body) => (await post(server, "/v2/embed", { texts, ...body }, 400)).message;

  test("input_type picks the checkpoint's prompt", SLOW, async () => {
    const due = { search_query: "ask ", search_document: "tell ", STS: "like ", clustering: "" };
    for (const [input_type, prompt] of Object.entries(due)) {
      assertClose(
        await vectors(server, { input_type }),
        await embed(
          server,
          texts.map((text) => prompt + text),
        ),
        ROUNDING,
      );
    }
    assert.match(await fault({ input_type: "constructor" }), /^input_type: .*search_query.*STS/);
  });

  test("each embedding type stands for the same vector", SLOW, async () => {
    const embedding_types = ["float", "int8", "uint8", "binary", "ubinary", "base64"];
    const reply = await post(server, "/v2/embed", { texts, embedding_types, output_dimension: 16 });
    const [float, int8, uint8, binary, ubinary, base64] = embedding_types.map((type) => reply.embeddings[type][1]);
    assertClose(float, (await embed(server, texts, { dimensions: 16 }))[1], 2 * ROUNDING);
    assert.ok(cosine(int8, float) > 0.9999 && int8.every(Number.isInteger));
    assert.deepEqual(
      [uint8, ubinary],
      [int8, binary].map((values) => values.map((value) => value + 128)),
    );
    const bits = ubinary.map((byte) => byte.toString(2).padStart(8, "0")).join("");
    assert.equal(bits, float.map((value) => Number(value >= 0)).join(""));
    assert.deepEqual([...new Float32Array(Uint8Array.fromBase64(base64).buffer)], float);
    assert.deepEqual([reply.texts, reply.meta.billed_units.input_tokens], [texts, 14]);
  });

  test("truncation keeps the prompt, and NONE refuses whatever the server's default", SLOW, async () => {
    for (const middle of ["", "m ".repeat(40_000)]) {
      const body = { texts: [`a b c ${middle}x y z`], input_type: "search_query", max_tokens: 7 };
      assertClose(await vectors(server, body), await embed(server, "ask a b"), ROUNDING);
      assertClose(await vectors(server, { ...body, truncate: "START" }), await embed(server, "ask y z"), ROUNDING);
      assert.match(await fault({ ...body, truncate: "NONE" }), /7 tokens.*let it be truncated/);
    }
    assert.match(await fault({ texts: ["a ".repeat(POSITIONS)], truncate: "NONE" }), /512 tokens/);
  });

  test("inputs are texts, and what cannot be embedded is refused", SLOW, async () => {
    const inputs = texts.map((text) => ({ content: [{ type: "text", text }] }));
    assertClose(await vectors(server, { texts: null, inputs }), await vectors(server, {}), ROUNDING);
    assert.match(await fault({ inputs }), /either texts or inputs/);
    assert.match(await fault({ texts: [] }), /either texts or inputs/);
    assert.match(await fault({ images: ["data:image/png;base64,"] }), /Only text/);
    assert.match(await fault({ texts: [], inputs: [{ content: [{ type: "image_url" }] }] }), /^inputs.*text/);
    assert.match(await fault({ output_dimension: WIDTH + 1 }), /^output_dimension/);
    assert.match(await fault({ output_dimension: 12, embedding_types: ["binary"] }), /multiple of 8/);
    assert.match(await fault({ max_tokens: 1 }), /^max_tokens/);
    assert.match((await refusal(server, "/classify", { input: texts })).message, /use \/v1\/embeddings/);
  });

  test("/pooling gives a row for each token, whose mean is the text's vector", SLOW, async () => {
    const [rows, whole] = await Promise.all([
      tokenRows(server, texts, { use_activation: false }),
      post(server, "/pooling", { input: texts, use_activation: false }),
    ]);
    assert.deepEqual(
      rows.map(({ length }) => length),
      [6, 8],
    );
    assertClose(
      rows.map(mean),
      whole.data.map(({ data }) => data),
      ROUNDING,
    );
    const [short] = await tokenRows(server, texts[0], { dimensions: 5 });
    assertClose(
      short,
      rows[0].map((row) => row.slice(0, 5).map((value) => value / Math.hypot(...row.slice(0, 5)))),
      0.03,
    );
    const [packed] = await tokenRows(server, texts[0], { dimensions: 5, encoding_format: "base64" });
    assertClose([...new Float32Array(Uint8Array.fromBase64(packed).buffer)], short);
  });

  test("/pooling refuses more rows than it can hold", SLOW, async () => {
    const input = new Array(1100).fill(new Array(POSITIONS).fill(9));
    assert.match((await refusal(server, "/pooling", { input, task: "token_embed" })).message, /524288 tokens/);
  });
});

test("with include_prompt off, the prompt's tokens are left out of the mean", SLOW, async () => {
  const server = await serveWritten((folder) => write(folder, { include_prompt: false }));
  try {
    const [rows] = await tokenRows(server, "ask a cat", { use_activation: false });
    const [vector] = await vectors(server, { input_type: "search_query" });
    assert.ok(cosine(vector, mean(rows.slice(4))) > 0.9999);
    assert.ok(cosine(vector, mean(rows)) < 0.999);
  } finally {
    await server.stop();
  }
});
