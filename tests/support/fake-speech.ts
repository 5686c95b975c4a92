// The real app with a speech model whose transcriber is a script, and the forms that are sent to it.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { fakeServer } from "./fake-server.ts";
import { sampled, samplesOf, tone, wav } from "./sound.ts";

export const TRANSCRIPTIONS = "/v1/audio/transcriptions";
export const TRANSLATIONS = "/v1/audio/translations";

export const SAMPLES = sampled(tone(440), 2.5);
export const CLIP = wav(SAMPLES);

const segmentOf = (text, index, { wordTimes }) => ({
  ...{ text, start: index * 1.25, end: (index + 1) * 1.25, seek: 0, tokens: [1, 2], temperature: 0 },
  ...{ meanLogprob: -0.25, compressionRatio: 1.5, noSpeechProbability: 0.125 },
  ...(wordTimes && { words: text.match(/ ?\S+/g).map((word) => ({ text: word, start: index, end: index + 0.5 })) }),
});

/**
 * Serves the chat model "test" and the speech model "ears". Each step of `script` is a segment's text, an error, or a
 * function of the caller to wait for. A `script` that is an error is a refusal. `env` is in force while the app is made.
 */
export function fakeSpeech(script = [" Guten Tag,", " liebe Welt."], { env = {}, ...app } = {}) {
  const [calls, ended, records] = [[], [], []];
  async function* events(request, caller) {
    using _ending = { [Symbol.dispose]: () => ended.push(request) };
    yield { type: "language", code: "de", name: "german" };
    let index = 0;
    for (const step of script) {
      if (step instanceof Error) throw step;
      if (typeof step === "function") await step(caller);
      else yield { type: "segment", segment: segmentOf(step, index++, request) };
    }
  }
  const transcriber = {
    async transcribe({ sound, ...request }, caller) {
      if (script instanceof Error) throw script;
      calls.push({ request, caller, sound, samples: samplesOf(readFileSync(sound.path)) });
      return events(request, caller);
    },
  };
  const { model } = fakeServer();
  const models = [model, { ...model, names: ["ears"], generator: undefined, transcriber }];
  const log = { request: (record) => records.push(record), fault: (report) => assert.match(report, /engine crashed/) };
  Object.assign(process.env, env);
  try {
    return { ...fakeServer("", { app: { models, log, ...app } }), calls, ended, records };
  } finally {
    for (const name of Object.keys(env)) delete process.env[name];
  }
}

/** A step that lasts until the request is cancelled. */
export const forEver = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

/** A list in `fields` repeats its field. The file is CLIP, unless `fields` has other bytes or null. */
export function formOf({ file = CLIP, ...fields } = {}) {
  const form = new FormData();
  if (file) form.append("file", new Blob([file]), "clip.wav");
  for (const [name, values] of Object.entries(fields)) for (const value of [values].flat()) form.append(name, value);
  return form;
}

export const upload = (server, fields, { path = TRANSCRIPTIONS, ...init } = {}) =>
  server.fetch(path, { method: "POST", body: formOf(fields), ...init });

export async function jsonOf(answer, status = 200) {
  const response = await answer;
  const text = await response.text();
  assert.equal(response.status, status, text);
  return JSON.parse(text);
}

/** The temporary files that a process has open. */
export function openUploads(pid = "self") {
  const target = (name) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${name}`);
    } catch {
      return "";
    }
  };
  return readdirSync(`/proc/${pid}/fd`)
    .map(target)
    .filter((path) => path.includes("plumbline-upload-"));
}
