// Makes sound files for tests, and reads samples.

import { execFileSync, spawnSync } from "node:child_process";
import { skipUnless } from "./needs.ts";

export const needsFfmpeg = () => skipUnless(spawnSync("ffmpeg", ["-version"]).status === 0, "ffmpeg on PATH");

export const ffmpeg = (...words) =>
  execFileSync("ffmpeg", ["-nostdin", "-y", "-v", "error", ...words.flat()], { maxBuffer: 1 << 28 });

export const samplesOf = (bytes) => new Int16Array(new Uint8Array(bytes).buffer);

/** 16-bit samples of `wave`, a function from seconds to a level between -1 and 1. */
export const sampled = (wave, seconds, rate = 16_000) =>
  Int16Array.from({ length: Math.round(seconds * rate) }, (_, at) => Math.round(32_767 * wave(at / rate)));

export const tone = (hertz) => (time) => 0.5 * Math.sin(2 * Math.PI * hertz * time);

/** `length` and `riffLength` are what the header claims. */
export function wav(
  samples,
  { rate = 16_000, channels = 1, length = samples.byteLength, riffLength = length + 36 } = {},
) {
  const head = Buffer.from("RIFF....WAVEfmt \x10\0\0\0\x01\0............\x10\0data....", "latin1");
  head.writeUInt32LE(riffLength >>> 0, 4);
  head.writeUInt16LE(channels, 22);
  head.writeUInt32LE(rate, 24);
  head.writeUInt32LE((2 * channels * rate) >>> 0, 28);
  head.writeUInt16LE((2 * channels) % 65_536, 32);
  head.writeUInt32LE(length, 40);
  return Buffer.concat([head, new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength)]);
}

/** How far their difference is below `expected`, in decibels, over the length that both have. */
export function agreement(actual, expected) {
  let [signal, noise] = [0, 0];
  for (let at = 0; at < Math.min(actual.length, expected.length); at++) {
    signal += expected[at] ** 2;
    noise += (actual[at] - expected[at]) ** 2;
  }
  return 10 * Math.log10(signal / noise);
}
