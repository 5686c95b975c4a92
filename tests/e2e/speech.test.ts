// Speech models that need no download, through a real server, converter and engine.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { refusal } from "../support/pooling.ts";
import { scratchFiles } from "../support/scratch.ts";
import { ONE_CPU_THREAD, SLOW, startPlumbline, startServer, whenServing } from "../support/server.ts";
import { sampled } from "../support/sound.ts";
import { joined, sendSound, silence, testsOfServer, transcribe, WORDS } from "../support/speech.ts";
import { writeTinyGguf } from "../support/tiny-checkpoint.ts";
import { SCRIPTS, voice, writeTinyWhisper } from "../support/tiny-whisper.ts";

const file = scratchFiles();
const env = { PLUMBLINE_CACHE: file("cache") };
const TEXT = "Guten Tag, Welt. Schönes Wetter!";
const second = sampled(voice, 1);
const seconds = (count) => joined(...new Array(count).fill(second));
const scripted = writeTinyWhisper(file("scripted"), { scripts: SCRIPTS });

async function withServer(model, flags, work) {
  const server = await startServer(model, flags, env);
  try {
    return await work(server);
  } finally {
    await server.stop();
  }
}

const metric = async (server, name) =>
  Number(
    new RegExp(`^${name}\\{.*model_name="ears".*\\} (.*)`, "m").exec(await (await server.fetch("/metrics")).text())[1],
  );

describe("a speech model beside a chat model", () => {
  const it = testsOfServer(async () => {
    const chat = await writeTinyGguf(file("chat"), "qwen3");
    const names = ["--served-model-name", "chat", "ears", "--max-num-seqs", "4"];
    return whenServing(startPlumbline(["serve", chat, scripted, "--port", "0", ...ONE_CPU_THREAD, ...names], env));
  }, SLOW);

  it("detects the language, and gives segments and words", async (server) => {
    const { language, text, segments, words } = await transcribe(server, second, WORDS);
    assert.deepEqual([language, text], ["german", TEXT]);
    assert.deepEqual(
      segments.flatMap(({ start, end, temperature }) => [start, end, temperature]),
      [0, 0.4, 0, 0.5, 0.9, 0],
    );
    assert.equal(words.map(({ word }) => word).join(" "), TEXT);
    assert.ok(words.every(({ start, end }, at) => start >= (words[at - 1]?.end ?? 0) && end >= start && end <= 1));
  });

  it("translates, takes a language and a prompt, and stops at a limit on tokens", async (server) => {
    assert.equal((await transcribe(server, second, {}, { path: "translations" })).text, "Good day world");
    const asked = await transcribe(server, second, { language: "ja-JP", prompt: "<|translate|><|0.00|>".repeat(99) });
    assert.deepEqual([asked.language, asked.text], ["japanese", TEXT]);
    assert.equal((await transcribe(server, seconds(61), { max_completion_tokens: 9 })).text, "Guten Tag, Welt. Schön");
  });

  it("starts a window where sound starts, after any silence", async (server) => {
    const { segments } = await transcribe(server, joined(silence(70), second, silence(9), second, silence(40)));
    assert.deepEqual(
      segments.map(({ start }) => Math.ceil(start - 0.1)),
      [70, 70, 80, 80],
    );
  });

  it("refuses what it cannot do, and says which flags mean nothing to it", async (server) => {
    const { error } = await transcribe(server, second, { language: "fr" }, { status: 400 });
    assert.equal(error.param, "language");
    assert.match(error.message, /does not know the language "fr".* de, en, ja\./);
    const messages = [{ role: "user", content: "Hi" }];
    assert.match(
      (await refusal(server, "/v1/chat/completions", { model: "ears", messages })).message,
      /cannot generate/,
    );
    assert.equal((await refusal(server, "/v1/embeddings", { model: "ears", input: "Hi" })).param, "model");
    assert.deepEqual(server.log().match(/--\S+ has no effect on \S+/g), [
      `--max-num-seqs has no effect on ${scripted}`,
    ]);
  });

  it("a short sound passes a long one, and a client that leaves frees the engine", async (server) => {
    const leaving = new AbortController();
    const long = await sendSound(server, seconds(750), { stream: true }, { signal: leaving.signal });
    await long.body.getReader().read();
    assert.equal((await transcribe(server, second)).text, TEXT);
    const before = await metric(server, "vllm:generation_tokens_total");
    leaving.abort();
    while (
      !/finished_reason="abort".*ears.* 1|ears.*finished_reason="abort".* 1/.test(
        await (await server.fetch("/metrics")).text(),
      )
    ) {
      await sleep(10);
    }
    assert.ok((await metric(server, "vllm:generation_tokens_total")) - before < 5 * SCRIPTS.transcribe.length);
    assert.equal(await metric(server, "vllm:num_requests_running"), 0);
  });

  it("a transcript goes on after its engine is killed, with no segment lost or repeated", async (server) => {
    const response = await sendSound(server, seconds(600), { stream: true });
    // Its engine was started first.
    const [engine] = readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8").split(" ");
    process.kill(Number(engine), "SIGKILL");
    const { text } = JSON.parse(/^data: (.*"transcript.text.done".*)/m.exec(await response.text())[1]);
    assert.equal(text, new Array(20).fill(TEXT).join(" "));
    assert.equal(await metric(server, "plumbline:engine_restarts_total"), 1);
  });
});

test("an English-only model with no generation config, quantised, refuses what it lacks", SLOW, async () => {
  const model = writeTinyWhisper(file("english"), { scripts: SCRIPTS, generation: null });
  await withServer(model, ["--quantization", "q8_0"], async (server) => {
    const { language, text } = await transcribe(server, second, { language: "English" });
    assert.deepEqual([language, text], ["english", TEXT]);
    const field = async (fields, path) => (await transcribe(server, second, fields, { status: 400, path })).error.param;
    const fields = [await field({ language: "de" }), await field({}, "translations"), await field(WORDS)];
    assert.deepEqual(fields, ["language", "model", "timestamp_granularities"]);
  });
});

test("a model samples by the request's seed", SLOW, async () => {
  await withServer(writeTinyWhisper(file("random")), [], async (server) => {
    const sampledWith = async (seed) => (await transcribe(server, second, { temperature: 1, seed })).segments;
    const [first, again, other] = await Promise.all([1, 1, 2].map(sampledWith));
    assert.deepEqual(again, first);
    assert.notDeepEqual(other, first);
  });
});
