// What the transcriber asks of its engine, and when.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { createTranscriber } from "../../../../engine/frontend/speech/window-transcriber.ts";
import { RequestMetrics } from "../../../../engine/metrics/request-metrics.ts";
import { byteVocabulary } from "../../../support/byte-vocabulary.ts";

/** Its engine finds one letter in each of five windows, but for those that are `silent`. */
async function start(request = {}, { silent = [], multilingual = {} } = {}) {
  const jobs = [];
  const hear = async (job) => {
    const index = jobs.push(job) - 1;
    const segments = [{ tokens: [97 + index], start: job.seek, end: job.seek + 100 }];
    const heard = silent.includes(index) ? undefined : { language: job.language ?? "de", segments, outputTokens: 1 };
    return { peak: 7, heard, next: index < 4 ? job.seek + 3000 : undefined, queuedMs: 0 };
  };
  const speech = {
    ...{ shape: { textPositions: 16 }, tokens: { end: 256 }, alignmentHeads: [] },
    multilingual: { languages: { en: 1, de: 2, ja: 3 }, ...multilingual },
  };
  const metrics = new RequestMetrics(16);
  const transcriber = createTranscriber({ speech, vocabulary: byteVocabulary(), client: { hear }, metrics });
  const caller = { signal: new AbortController().signal, prepared() {} };
  const events = await transcriber.transcribe({ sound: {}, task: "transcribe", ...request }, caller);
  return { jobs, events, metrics };
}

const said = async ({ events }) => (await Array.fromAsync(events)).map((event) => event.code ?? event.segment.text);

test("no window is heard until the reader wants it, and a reader that leaves counts as an abort", async () => {
  const { jobs, events, metrics } = await start();
  for await (const event of events) {
    await setImmediate();
    if (event.segment?.text === "b") break;
  }
  assert.equal(jobs.length, 2);
  assert.deepEqual([metrics.outcomes.abort, metrics.outputTokens], [1, 2]);
});

test("the language is that of the first speech, comes once, and is kept", async () => {
  const run = await start({}, { silent: [0, 1, 3] });
  assert.deepEqual(await said(run), ["de", "c", "e"]);
  assert.deepEqual(
    run.jobs.map(({ language, peak }) => `${language} ${peak}`),
    ["undefined undefined", "undefined 7", "undefined 7", "de 7", "de 7"],
  );
  assert.deepEqual(await said(await start({}, { silent: [0, 1, 2, 3, 4] })), ["en"]);
});

test("a fine-tuned model's language is the default, and auto overrides it", async () => {
  const tuned = { multilingual: { usualLanguage: "japanese" } };
  const first = async (language) => (await said(await start({ language }, tuned)))[0];
  assert.deepEqual([await first(), await first("auto"), await first("en")], ["ja", "de", "en"]);
});

test("the limit on tokens is for the whole sound", async () => {
  const run = await start({ maxTokens: 2, language: "en" });
  assert.deepEqual(await said(run), ["en", "a", "b"]);
  assert.equal(run.metrics.outcomes.length, 1);
});

test("only the end of a prompt is read, and a marker in it is text", async () => {
  const run = await start({ prompt: `${"x".repeat(1e6)}<think>\n` });
  await said(run);
  assert.equal(Buffer.from(run.jobs[4].prompt).toString(), "<think>");
});
