// Requests and recordings for the tests of speech models.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { llamaSource } from "../../ffi/build/llama-cpp.ts";
import { decodeSound } from "../../ffi/sound.ts";
import { skipUnless } from "./needs.ts";
import { samplesOf, wav } from "./sound.ts";

export const RATE = 16_000;
export const WORDS = { response_format: "verbose_json", "timestamp_granularities[]": ["segment", "word"] };

export function sendSound(server, samples, fields = {}, { path = "transcriptions", ...init } = {}) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) for (const each of [value].flat()) body.append(name, `${each}`);
  body.append("file", new Blob([wav(samples)]), "sound.wav");
  return server.fetch(`/v1/audio/${path}`, { method: "POST", body, ...init });
}

/** The reply in `verbose_json`. */
export async function transcribe(server, samples, fields = {}, options = {}) {
  const response = await sendSound(server, samples, { response_format: "verbose_json", ...fields }, options);
  const text = await response.text();
  assert.equal(response.status, options.status ?? 200, text);
  return JSON.parse(text);
}

export function joined(...parts) {
  const all = new Int16Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    all.set(part, at);
    at += part.length;
  }
  return all;
}

export const silence = (seconds) => new Int16Array(Math.round(seconds * RATE));

/** `level` is in steps of a sample. A `memory` near 1 makes it a rumble. */
export function noise(seconds, level, { seed = 1, memory = 0 } = {}) {
  let [state, last] = [seed, 0];
  const uniform = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 31 - 1;
  };
  return silence(seconds).map(() => {
    last = memory * last + Math.sqrt(1 - memory ** 2) * (uniform() + uniform() + uniform());
    return Math.round(level * last);
  });
}

export const mixed = (a, b, gain = 1) => a.map((sample, at) => Math.round(gain * sample + (b[at] ?? 0)));

/** Played faster or slower, which also changes the voice. */
export const atSpeed = (samples, speed) =>
  Int16Array.from({ length: Math.floor((samples.length - 1) / speed) }, (_, index) => {
    const [at, part] = [Math.floor(index * speed), (index * speed) % 1];
    return Math.round(samples[at] * (1 - part) + samples[at + 1] * part);
  });

export async function samplesIn(path) {
  const pieces = [];
  for await (const piece of decodeSound(path, 60_000, new AbortController().signal)) pieces.push(Buffer.from(piece));
  return samplesOf(Buffer.concat(pieces));
}

/** Seventeen seconds of a person reading English, which come with llama.cpp's source. */
export const recording = () => samplesIn(join(llamaSource(), "tools/mtmd/test-2.mp3"));

export const needsEspeak = () => skipUnless(spawnSync("espeak-ng", ["--version"]).status === 0, "espeak-ng on PATH");

/** `path` is where the synthesiser may write. */
export function spoken(path, language, text) {
  execFileSync("espeak-ng", ["-v", language, "-s", "135", "-w", path, text]);
  return samplesIn(path);
}

/** Runs work that pauses to its end, and gives its result. */
export function finish(work) {
  for (;;) {
    const { done, value } = work.next();
    if (done) return value;
  }
}

/** Call it inside `describe`. Its tests share a server, which the first starts: Bun gives a hook only 5 s. */
export function testsOfServer(start, options) {
  let started = null;
  after(async () => (await started)?.stop());
  return (name, run) =>
    test(name, options, async () => {
      started ??= start();
      await run(await started);
    });
}
