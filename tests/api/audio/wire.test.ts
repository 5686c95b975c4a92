// The fields, bodies and streams of transcriptions and translations, over a fake transcriber.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import Ajv from "ajv/dist/2020.js";
import fc from "fast-check";
import OpenAI, { toFile } from "openai";
import { srt, vtt } from "../../../api/audio/subtitles.ts";
import { Refusal } from "../../../engine/refusal.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { CLIP, fakeSpeech, jsonOf, SAMPLES, TRANSCRIPTIONS, TRANSLATIONS, upload } from "../../support/fake-speech.ts";
import { EFFORT, FUZZING, SEED } from "../../support/fuzz.ts";
import { needsShared, shared } from "../../support/needs.ts";
import { postJson, until } from "../../support/wire.ts";

const server = fakeSpeech();
const text = "Guten Tag, liebe Welt.";
const usage = { type: "duration", seconds: 3 };
const BOTH = { response_format: "verbose_json", "timestamp_granularities[]": ["word", "segment"] };

/** The events have a type, but are sent with no name. */
async function streamOf(from, fields) {
  const frames = (await (await upload(from, { stream: true, ...fields })).text()).split(/(?<=\n\n)/);
  const data = frames.map((frame) => /^data: (.+)\n\n$/.exec(frame)[1]);
  return data.map((text) => (text === "[DONE]" ? text : JSON.parse(text)));
}

const withoutUnset = (value) => JSON.parse(JSON.stringify(value));

test("a file alone gets its text, from the model that can transcribe", async () => {
  assert.deepEqual(await jsonOf(upload(server)), { text, usage });
  const { request, sound, samples } = server.calls.at(-1);
  assert.deepEqual([withoutUnset(request), sound.samples], [{ task: "transcribe", wordTimes: false }, 40_000]);
  assert.deepEqual(samples, SAMPLES);
  const { request_id: _id, duration_ms: _ms, ...record } = withoutUnset(server.records.at(-1));
  const head = { method: "POST", path: TRANSCRIPTIONS, status: 200 };
  assert.deepEqual(record, { ...head, model: "ears", output_tokens: 4, sound_seconds: 3 });
});

test("text, srt and vtt", async () => {
  for (const [response_format, type, body] of [
    ["text", "text/plain", `${text}\n`],
    [
      "srt",
      "text/plain",
      "1\n00:00:00,000 --> 00:00:01,250\nGuten Tag,\n\n2\n00:00:01,250 --> 00:00:02,500\nliebe Welt.\n\n",
    ],
    [
      "vtt",
      "text/vtt",
      "WEBVTT\n\n00:00:00.000 --> 00:00:01.250\nGuten Tag,\n\n00:00:01.250 --> 00:00:02.500\nliebe Welt.\n\n",
    ],
  ]) {
    const response = await upload(server, { response_format });
    assert.deepEqual([response.headers.get("content-type"), await response.text()], [`${type}; charset=utf-8`, body]);
  }
});

test("verbose_json has segments, words or both, as asked", async () => {
  const { segments, words, ...rest } = await jsonOf(upload(server, BOTH));
  assert.deepEqual(rest, { task: "transcribe", language: "german", duration: 2.5, text, usage });
  assert.deepEqual(segments[1], {
    ...{ id: 1, seek: 0, start: 1.25, end: 2.5, text: " liebe Welt.", tokens: [1, 2], temperature: 0 },
    ...{ avg_logprob: -0.25, compression_ratio: 1.5, no_speech_prob: 0.125 },
  });
  assert.deepEqual([words.length, words[2]], [4, { word: "liebe", start: 1, end: 1.5 }]);
  for (const [fields, lists] of [
    [{}, { segments }],
    [{ "timestamp_granularities[]": "word" }, { words }],
    [{ timestamp_granularities: ["segment", "word"] }, { segments, words }],
    [
      { "timestamp_granularities[0]": "word", "timestamp_granularities[1]": "segment" },
      { segments, words },
    ],
    [{ timestamp_granularities: '["word", "segment"]' }, { segments, words }],
    [{ timestamp_granularities: "word,segment" }, { segments, words }],
    [{ timestamp_granularities: "" }, { segments }],
  ]) {
    assert.deepEqual(await jsonOf(upload(server, { response_format: "verbose_json", ...fields })), {
      ...rest,
      ...lists,
    });
  }
});

test("a translation says that it is English", async () => {
  const fields = { response_format: "verbose_json", language: "de", to_language: "en" };
  const { task, language } = await jsonOf(upload(server, fields, { path: TRANSLATIONS }));
  assert.deepEqual([task, language, server.calls.at(-1).request.task], ["translate", "english", "translate"]);
  assert.equal(
    (await jsonOf(upload(server, { to_language: "fr" }, { path: TRANSLATIONS }), 400)).error.param,
    "to_language",
  );
});

test("silence is empty in every format", async () => {
  const silent = fakeSpeech([]);
  assert.deepEqual(await jsonOf(upload(silent)), { text: "", usage });
  const { segments, words } = await jsonOf(upload(silent, BOTH));
  assert.deepEqual([segments, words], [[], []]);
  assert.equal(await (await upload(silent, { response_format: "vtt" })).text(), "WEBVTT\n\n");
  assert.deepEqual(await streamOf(silent), [{ type: "transcript.text.done", text: "" }, "[DONE]"]);
});

test("fields reach the transcriber, however a client's language prints them", async () => {
  for (const [fields, expected] of [
    [
      { language: " de\r\n", temperature: "0.20", seed: "-7" },
      { language: "de", temperature: 0.2, seed: -7 },
    ],
    [
      { language: "no", max_completion_tokens: "9", stream: "False" },
      { language: "no", maxTokens: 9 },
    ],
    [
      { prompt: "None", temperature: ["1", "0"] },
      { prompt: "None", temperature: 0 },
    ],
    [{ prompt: "Grüße 😀", hotwords: "ggml", "keywords[]": ["a b", "c"] }, { prompt: "Grüße 😀 ggml a b, c" }],
    [{ "languages[]": "fr" }, { language: "fr" }],
    [{ language: "", model: "", prompt: "", temperature: "", seed: "None", response_format: "null", stream: "0" }, {}],
    [{ language: "undefined", top_p: "1.0", use_beam_search: "False", n: "1", include: "", user: "x" }, {}],
    [{ "chunking_strategy[type]": "server_vad", "timestamp_granularities[]": "segment", constructor: "x" }, {}],
  ]) {
    await jsonOf(upload(server, fields));
    assert.deepEqual(withoutUnset(server.calls.at(-1).request), { task: "transcribe", wordTimes: false, ...expected });
  }
});

test("a mistake is a 400 that names its field, and starts no work", async () => {
  const before = server.calls.length;
  for (const [fields, param, message] of [
    [{ file: null }, "file", /required/],
    [{ file: new Uint8Array() }, "file", /is empty/],
    [{ file: Buffer.from("Hello.") }, "file", /not sound/],
    [{ model: "test" }, "model", /"test" cannot transcribe. Use "ears"/],
    [{ response_format: "diarized_json" }, "response_format", /"vtt", but got "diarized_json"/],
    [{ temperature: "0,2" }, "temperature", /a number, but got "0,2"/],
    [{ temperature: "3" }, "temperature", /but got 3/],
    [{ seed: "1.5" }, "seed", /whole number/],
    [{ stream: "maybe" }, "stream", /boolean/],
    [{ stream: "true", response_format: "srt" }, "stream", /cannot be srt/],
    [{ "timestamp_granularities[]": "word" }, "timestamp_granularities", /verbose_json/],
    [{ ...BOTH, timestamp_granularities: "letter" }, "timestamp_granularities[2]", /"letter"/],
    [{ "include[]": "logprobs" }, "include", /avg_logprob/],
    [{ "languages[]": ["de", "fr"] }, "languages", /one language/],
    [{ "known_speaker_names[]": "Ann" }, "known_speaker_names", /not supported/],
    [{ repetition_penalty: "1.3" }, "repetition_penalty", /not supported/],
    [{ use_beam_search: "True" }, "use_beam_search", /no beam search/],
    [{ to_language: "en" }, "to_language", /translations/],
  ]) {
    const { error } = await jsonOf(upload(server, fields), 400);
    assert.equal(error.param, param);
    assert.match(error.message, message);
  }
  assert.equal((await jsonOf(upload(server, { model: "whisper-1" }), 404)).error.code, "model_not_found");
  assert.match(
    (await postJson(server, TRANSCRIPTIONS, { file: "a" }, 400)).error.message,
    /multipart.*application\/json/,
  );
  assert.match((await jsonOf(upload(fakeServer()), 400)).error.message, /no model that can transcribe/);
  assert.equal(server.calls.length, before);
  const refusing = fakeSpeech(new Refusal("This model has no word times.", ["wordTimes"]));
  assert.equal((await jsonOf(upload(refusing, { stream: true }), 400)).error.param, "timestamp_granularities");
});

test("a stream, folded, is the body", FUZZING, async () => {
  const piece = fc.string({ unit: fc.constantFrom(" ", "\n", "a", "é", "\u2028", "[DONE]"), maxLength: 4 });
  const property = fc.asyncProperty(fc.array(piece, { maxLength: 6 }), async (pieces) => {
    const speaking = fakeSpeech(pieces);
    const events = await streamOf(speaking, { stream_include_usage: "true" });
    const [done, last] = events.splice(-2);
    const whole = pieces.join("").trim();
    assert.deepEqual(await jsonOf(upload(speaking)), { text: whole, usage });
    assert.deepEqual([done, last], [{ type: "transcript.text.done", text: whole, usage }, "[DONE]"]);
    assert.equal(events.map(({ delta }) => delta).join(""), whole);
  });
  await fc.assert(property, { seed: SEED, numRuns: Math.ceil(15 * EFFORT) });
});

test("a stream that is dropped unread ends its transcriber", async () => {
  const speaking = fakeSpeech(["a", "b", "c", "d", "e"]);
  const { body } = await upload(speaking, { stream: true });
  await sleep(20);
  assert.deepEqual(speaking.ended, []);
  await body.cancel();
  await until(() => speaking.ended.length === 1 && speaking.calls[0].caller.signal.aborted);
});

test("a cue's text stays one line of text", () => {
  const unit = fc.constantFrom("\n", "\r", " ", "--", ">", "<", "i", "&", "lt;", "{", "\\", "1", "\0");
  const segment = fc.record({ text: fc.string({ unit }), start: fc.constant(59.9996), end: fc.constant(36_061.5) });
  const property = fc.property(fc.array(segment), (segments) => {
    const lines = segments
      .map(({ text }) =>
        text
          .split(/[\s\0]+/)
          .join(" ")
          .trim(),
      )
      .filter(Boolean);
    const cues = (file, pattern) =>
      file
        .split("\n\n")
        .slice(0, -1)
        .map((cue) => pattern.exec(cue)[1]);
    const plain = cues(srt(segments), /^\d+\n00:01:00,000 --> 10:01:01,500\n((?:(?!-->|<i|\{\\).)+)$/);
    assert.deepEqual(
      plain.map((line) => line.replaceAll("\u2060", "")),
      lines,
    );
    const escaped = cues(vtt(segments).slice(8), /^00:01:00.000 --> 10:01:01.500\n([^<>\n]+)$/);
    const unescaped = (line) => line.replace(/&(\w*);?/g, (_, name) => ({ amp: "&", lt: "<", gt: ">" })[name]);
    assert.deepEqual(escaped.map(unescaped), lines);
  });
  fc.assert(property, { seed: SEED });
});

test("OpenAI's SDK reads every format, a stream with heartbeats, and a failure", async () => {
  const audioOf = ({ app }) => {
    const fetch = (url, init) => (url.startsWith("data:") ? new Response() : app(new Request(url, init)));
    return new OpenAI({ baseURL: "http://127.0.0.1/v1", apiKey: "none", maxRetries: 0, fetch }).audio;
  };
  const request = { model: "ears", file: await toFile(CLIP, "clip.wav") };
  const { transcriptions, translations } = audioOf(server);
  assert.equal((await translations.create(request)).text, text);
  assert.equal(await transcriptions.create({ ...request, response_format: "text" }), `${text}\n`);
  assert.match(await transcriptions.create({ ...request, response_format: "vtt" }), /^WEBVTT/);
  const timed = { response_format: "verbose_json", timestamp_granularities: ["word"], chunking_strategy: "auto" };
  assert.equal((await transcriptions.create({ ...request, ...timed })).words.length, 4);

  const stream = (script) =>
    audioOf(fakeSpeech(script, { heartbeatMs: 5 })).transcriptions.create({ ...request, stream: true });
  const events = await Array.fromAsync(await stream([" One", () => sleep(100), " two"]));
  assert.deepEqual(events.pop(), { type: "transcript.text.done", text: "One two" });
  assert.match(events.map(({ delta }) => delta).join("|"), /^\|*One\|{2,} two$/);
  const crash = [" One", new Error("The engine crashed.")];
  await assert.rejects(Array.fromAsync(await stream(crash)), /The engine crashed/);
  assert.equal((await jsonOf(upload(fakeSpeech(crash)), 500)).error.type, "server_error");
});

function conforms(components, schema, value) {
  const validate = new Ajv({ strict: false, validateFormats: false, validateSchema: false }).compile({
    components,
    ...schema,
  });
  assert.ok(validate(value), JSON.stringify([value, validate.errors]));
}

test("/openapi.json describes the form and every answer", async () => {
  const { paths, components } = await jsonOf(server.fetch("/openapi.json"));
  const { requestBody, responses } = paths[TRANSCRIPTIONS].post;
  const { content } = responses[200];
  const types = Object.keys(content).map((type) => type.split(";")[0]);
  assert.deepEqual(types, ["application/json", "text/plain", "text/vtt", "text/event-stream"]);
  const { required, properties } = components.schemas.TranscriptionRequest;
  assert.deepEqual([required, properties.file], [["file"], { type: "string", format: "binary" }]);
  assert.match(JSON.stringify([properties.response_format, properties.top_p]), /verbose_json.*Refused/);
  conforms(components, requestBody.content["multipart/form-data"].schema, { file: "", temperature: 0 });
  conforms(components, content["application/json"].schema, await jsonOf(upload(server, BOTH)));
  conforms(
    components,
    { items: content["text/event-stream"]["x-event-data"], type: "array" },
    (await streamOf(server)).slice(0, -1),
  );
});

test("answers match OpenAI's own specification", { skip: needsShared() }, async () => {
  const { components } = JSON.parse(readFileSync(`${shared}wire/openai-openapi.json`, "utf8"));
  for (const [name, value] of [
    ["TranscriptionResponseJson", await jsonOf(upload(server))],
    ["TranscriptionResponseVerboseJson", await jsonOf(upload(server, BOTH))],
    ["TranslationResponseVerboseJson", await jsonOf(upload(server, BOTH, { path: TRANSLATIONS }))],
    ...(await streamOf(server)).slice(0, -1).map((event) => ["TranscriptionResponseStreamEvent", event]),
  ]) {
    conforms(components, { $ref: `#/components/schemas/Create${name}` }, value);
  }
});
