// /v1/embeddings, through a real server on tiny embedders.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import OpenAI from "openai";
import { assertClose, cosine, dot, embed, post, refusal, scores, send, serveWritten } from "../../support/pooling.ts";
import { SLOW, suiteServer } from "../../support/server.ts";
import {
  CLS,
  declarePooling,
  END_OF_TEXT,
  POSITIONS,
  SEP,
  UNK,
  WIDTH,
  writeTinyBert,
  writeTinyQwen3Embedder,
} from "../../support/tiny-pooling-models.ts";

const PATH = "/v1/embeddings";
/** Attention sums in F16, in an order that depends on the pass. A typical value is ten times this. */
const ROUNDING = 0.012;
const tokensOf = async (server, prompt) => (await post(server, "/tokenize", { prompt })).tokens;
const letters = (count, seed = 0) =>
  Array.from({ length: count }, (_, at) => String.fromCharCode(97 + ((at * at + at * seed + seed) % 26))).join(" ");
const enginePid = ({ pid }) => Number(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim());

/** What holds for any embedder. `longest` is the most letters that one input can have. */
function commonTests(server, longest) {
  test("a text gets the same vector alone, in a batch, and among other requests", SLOW, async () => {
    const lengths = fc.sample(fc.integer({ min: 1, max: longest }), { seed: 3, numRuns: 12 });
    const texts = [...lengths, longest].map((length, seed) => letters(length, seed));
    const alone = [];
    for (const text of texts) alone.push(...(await embed(server, text)));
    assert.ok(cosine(alone[0], alone[1]) < 0.99);
    const [batch, ...singles] = await Promise.all([texts, ...texts].map((input) => embed(server, input)));
    assertClose(batch, alone, ROUNDING);
    assertClose(singles.flat(), alone, ROUNDING);
  });

  test("token arrays are read as they are", SLOW, async () => {
    const texts = ["one", "and two"];
    const tokens = await Promise.all(texts.map((text) => tokensOf(server, text)));
    assertClose(await embed(server, tokens), await embed(server, texts));
    assertClose(await embed(server, tokens[0]), await embed(server, texts[0]));
    const { usage } = await post(server, PATH, { input: texts });
    assert.deepEqual(usage, { prompt_tokens: tokens.flat().length, total_tokens: tokens.flat().length });
  });

  test("a request outlives the engine process", SLOW, async () => {
    const texts = Array.from({ length: 100 }, (_, seed) => letters(60, seed));
    const expected = await embed(server, texts);
    const pid = enginePid(server);
    const interrupted = embed(server, texts);
    await sleep(60);
    process.kill(pid, "SIGKILL");
    assertClose(await interrupted, expected, ROUNDING);
    assertClose(await embed(server, texts[0]), expected[0], ROUNDING);
    assert.notEqual(enginePid(server), pid);
  });

  const onDeno = process.versions.deno && !process.env.PLUMBLINE_EXECUTABLE;
  const skip = onDeno ? "Deno.serve misses a disconnect after any but a tiny body" : false;
  test("a disconnect frees the work", { ...SLOW, skip }, async () => {
    const leaving = new AbortController();
    const input = new Array(2048).fill(await tokensOf(server, letters(Math.min(longest, 400))));
    const ticks = () => Number(readFileSync(`/proc/${enginePid(server)}/stat`, "utf8").split(" ")[13]);
    const before = ticks();
    const abandoned = send(server, PATH, { input }, leaving.signal).catch((error) => error.name);
    while (ticks() < before + 30) await sleep(10);
    leaving.abort();
    assert.equal(await abandoned, "AbortError");
    await sleep(200);
    // Jobs take turns, so a job that was still there would keep the engine busy after this one.
    await embed(server, "a");
    const idle = ticks();
    await sleep(300);
    assert.ok(ticks() - idle < 5);
  });
}

describe("a BERT embedder", () => {
  const server = suiteServer(() => serveWritten(writeTinyBert));
  commonTests(server, POSITIONS - 2);

  test("OpenAI's SDK reads base64, and gets exactly the floats", SLOW, async () => {
    const client = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "none" });
    const { data, model } = await client.embeddings.create({ model: "test", input: ["red", "green"] });
    const floats = await embed(server, ["red", "green"], { encoding_format: "float" });
    assert.equal(model, "test");
    assert.deepEqual(
      data.map(({ object, index, embedding }) => [object, index, [...embedding]]),
      floats.map((vector, index) => ["embedding", index, vector]),
    );
  });

  test("dimensions shortens a vector before it is normalised", SLOW, async () => {
    const [[whole], [short]] = [await embed(server, "text"), await embed(server, "text", { dimensions: 8 })];
    assert.deepEqual([whole.length, short.length], [WIDTH, 8]);
    assertClose([dot(whole, whole), dot(short, short), cosine(short, whole.slice(0, 8))], [1, 1, 1], 1e-5);
    const [raw] = await embed(server, "text", { normalize: false });
    assert.ok(dot(raw, raw) > 2);
  });

  test("text never yields a marker, and is cleaned as BERT cleans it", SLOW, async () => {
    const inner = (await tokensOf(server, "[SEP] [CLS]")).slice(1, -1);
    assert.ok(inner.length > 2 && !inner.includes(SEP) && !inner.includes(CLS));
    assert.deepEqual(await tokensOf(server, "\ufeffCAFÉ\r\n"), await tokensOf(server, "cafe"));
    assert.deepEqual(await tokensOf(server, "a".repeat(101)), [CLS, UNK, SEP]);
    assert.equal((await tokensOf(server, "a".repeat(100))).length, 102);
  });

  test("a long input is refused, unless the client asks for truncation", SLOW, async () => {
    const error = await refusal(server, PATH, { input: ["a", letters(POSITIONS - 1)] });
    assert.deepEqual([error.code, error.param], ["context_length_exceeded", "input[1]"]);
    assert.match(error.message, /maximum context length is 512 tokens.* 513 input tokens/);
    const huge = `a b c ${"x ".repeat(3_000_000)}d e f`;
    assert.match((await refusal(server, PATH, { input: huge })).message, /more than 512/);
    assertClose(await embed(server, huge, { truncate_prompt_tokens: 5 }), await embed(server, "a b c"));
    const left = { truncate_prompt_tokens: 5, truncation_side: "left" };
    assertClose(await embed(server, huge, left), await embed(server, "d e f"));
    const { usage } = await post(server, PATH, { input: huge, truncate_prompt_tokens: -1 });
    assert.equal(usage.prompt_tokens, POSITIONS);
  });

  test("each mistake names its field", SLOW, async () => {
    const mistakes = [
      [{}, "input"],
      [{ input: [] }, "input"],
      [{ input: [[5], []] }, "input[1]"],
      [{ input: [[5], [9999]] }, "input[1]"],
      [{ input: [5, -1] }, "input[1]"],
      [{ input: ["a", 5] }, "input[1]"],
      [{ input: new Array(2049).fill("a") }, "input"],
      [{ input: "", add_special_tokens: false }, "input"],
      [{ input: "a", dimensions: WIDTH + 1 }, "dimensions"],
      [{ input: "a", encoding_format: "hex" }, "encoding_format"],
      [{ input: "a", embed_dtype: "float16" }, "embed_dtype"],
      [{ input: "a", truncate_prompt_tokens: POSITIONS + 1 }, "truncate_prompt_tokens"],
      [{ input: "a", truncate_prompt_tokens: 1 }, "truncate_prompt_tokens"],
      [{ messages: [{ role: "user", content: "a" }] }, "messages"],
    ];
    for (const [body, param] of mistakes) {
      assert.equal((await refusal(server, PATH, body)).param, param, JSON.stringify(body).slice(0, 80));
    }
    await post(server, PATH, { input: "a", model: "other" }, 404);
  });

  test("it scores by cosine, and refuses to chat", SLOW, async () => {
    const [a, b, c] = await embed(server, ["aa", "bb", "cc"]);
    assertClose(await scores(server, "aa", ["bb", "cc"]), [dot(a, b), dot(a, c)]);
    assertClose(await scores(server, ["aa", "bb"], ["bb", "cc"]), [dot(a, b), dot(b, c)]);
    const chat = { messages: [{ role: "user", content: "Hi" }] };
    assert.match((await refusal(server, "/v1/chat/completions", chat)).message, /cannot generate/);
  });
});

describe("a Qwen3 embedder, whose inputs span passes", () => {
  const flags = ["--max-model-len", "700", "--max-num-batched-tokens", "128"];
  const server = suiteServer(() => serveWritten(writeTinyQwen3Embedder, flags));
  commonTests(server, 350);

  test("a text ends with the tokenizer's closing token, which it cannot spell itself", SLOW, async () => {
    assert.deepEqual(await tokensOf(server, "<|endoftext|>"), [...Buffer.from("<|endoftext|>"), END_OF_TEXT]);
    assertClose(await embed(server, "abcdef", { truncate_prompt_tokens: 3 }), await embed(server, "ab"));
  });
});

describe("a Qwen3 embedder that pools by mean", () => {
  const declaring = (mode) => (folder) => declarePooling(writeTinyQwen3Embedder(folder), { pooling_mode: mode }, []);
  const flags = ["--max-model-len", "64"];
  const mean = suiteServer(() => serveWritten(declaring("mean"), flags));
  const last = suiteServer(() => serveWritten(declaring("lasttoken"), flags));

  test("a decoder's mean is that of its prefixes' last states", SLOW, async () => {
    const tokens = [...Buffer.from("the mean")];
    const states = await embed(
      last,
      tokens.map((_, at) => tokens.slice(0, at + 1)),
    );
    const expected = states[0].map((_, at) => states.reduce((sum, state) => sum + state[at], 0) / states.length);
    for (const vector of await embed(mean, new Array(80).fill(tokens))) assertClose(vector, expected, 0.02);
  });
});
