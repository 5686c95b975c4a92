// Resampling against the waves themselves, WAV headers as recorders leave them, and the sharing of decoders.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { SoundDecoders } from "../../../../engine/inputs/sound/decoders.ts";
import { decodeSound } from "../../../../ffi/sound.ts";
import { EFFORT, FUZZING, SEED } from "../../../support/fuzz.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { SLOW } from "../../../support/server.ts";
import { agreement, sampled, tone, wav } from "../../../support/sound.ts";
import { until } from "../../../support/wire.ts";
import { decode, fileAt } from "./decode.ts";

const scratch = scratchFiles();
const SAMPLES = sampled(tone(440), 0.5);
/** The filter sees silence beyond the ends. */
const inner = (samples) => samples.subarray(200, -200);

test("a tone keeps its shape and its time at any rate, in any number of channels", FUZZING, async () => {
  const rates = fc.oneof(
    fc.constantFrom(8000, 11_025, 22_050, 44_100, 48_000),
    fc.integer({ min: 4000, max: 200_000 }),
  );
  const property = fc.asyncProperty(
    rates,
    fc.integer({ min: 1, max: 8 }),
    fc.nat(35),
    async (rate, channels, pitch) => {
      const wave = tone(((1 + pitch) / 100) * Math.min(rate, 16_000));
      const mono = sampled(wave, 0.2, rate);
      // The channels differ, and their mean is the tone.
      const offset = (channel) => 1000 * (2 * channel - channels + 1);
      const frames = Int16Array.from(
        { length: mono.length * channels },
        (_, at) => mono[Math.floor(at / channels)] + offset(at % channels),
      );
      const samples = await decode(scratch("tone.wav", wav(frames, { rate, channels })));
      assert.equal(samples.length, Math.ceil((mono.length * 16_000) / rate));
      assert.ok(agreement(inner(samples), inner(sampled(wave, 0.2))) > 55);
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: Math.ceil(30 * EFFORT) });
});

test("a tone too high for 16 kHz is removed, and not folded down", async () => {
  const samples = await decode(scratch("high.wav", wav(sampled(tone(10_000), 0.2, 44_100), { rate: 44_100 })));
  assert.ok(inner(samples).every((sample) => Math.abs(sample) <= 2));
});

test("a WAV is read whole, whatever lengths its header has", async () => {
  for (const length of [0, 0x7fff_ffff, 0xffff_ffdb, 0xffff_ffff, 1e6]) {
    for (const riffLength of [0, 36, length + 36]) {
      assert.deepEqual(await decode(scratch("live.wav", wav(SAMPLES, { length, riffLength }))), SAMPLES);
    }
  }
  const tagged = Buffer.concat([wav(SAMPLES), Buffer.from("LIST\x04\0\0\0INFO")]);
  assert.deepEqual(await decode(scratch("tagged.wav", tagged)), SAMPLES);
  assert.deepEqual(await decode(scratch("cut.wav", wav(SAMPLES).subarray(0, -3))), SAMPLES.subarray(0, -2));
});

test("a file that is of no use says why", async () => {
  const noise = Uint8Array.from({ length: 300_000 }, (_, at) => Math.imul(at ** 2, 0x9e37_79b1) >>> 24);
  for (const [bytes, message] of [
    ["", /is empty/],
    ["<html>Not found</html>", /not sound/],
    [noise, /not sound/],
    ["my talk.mp3", /only a file's name/],
    ["#!AMR\n<", /is AMR, which is not supported/],
    [wav(new Int16Array()), /length is 0 s/],
    [wav(SAMPLES).subarray(0, 30), /damaged or cut short/],
    [wav(SAMPLES, { rate: 1 }), /sample rate is 1 Hz/],
    [wav(SAMPLES, { rate: 0 }), /damaged/],
    [wav(SAMPLES, { channels: 0 }), /damaged/],
    [wav(SAMPLES, { rate: 1000, channels: 65_535 }), /damaged/],
    [wav(SAMPLES).fill(0x31, 20, 21), /codec is not supported/],
  ]) {
    await assert.rejects(decode(scratch("bad", bytes)), (error) => {
      assert.deepEqual(error.field, ["sound"]);
      return assert.match(error.message, message) ?? true;
    });
  }
});

test("a decoder that hangs is killed, when its time is up or its request ends", SLOW, async () => {
  execFileSync("mkfifo", [scratch("silent")]);
  const run = (ms, signal) => Array.fromAsync(decodeSound(scratch("silent"), ms, signal));
  await assert.rejects(run(50, new AbortController().signal), { kind: "damaged", message: /in 0.05 s/ });
  const leaving = new AbortController();
  const running = run(600_000, leaving.signal);
  await sleep(50);
  leaving.abort(new Error("left"));
  await assert.rejects(running, /left/);
});

test("clients take turns, a short file passes long ones, and a cancelled file gives up its place", SLOW, async () => {
  const files = {
    short: fileAt(scratch("short", wav(SAMPLES))),
    long: fileAt(scratch("long", wav(new Int16Array(6e5)))),
  };
  const decoders = new SoundDecoders(60);
  const started = [];
  async function start(name, client, file) {
    const [stopping, release] = [new AbortController(), Promise.withResolvers()];
    const write = () => (started.includes(name) || started.push(name)) && release.promise;
    const done = decoders.decode(files[file], write, { client, signal: stopping.signal });
    await sleep(30);
    return { done, release: release.resolve, cancel: () => stopping.abort(new Error("left")) };
  }
  const jobs = {};
  for (const name of ["a1", "a2", "a3", "a4", "a5"]) jobs[name] = await start(name, "a", "long");
  for (const name of ["b1", "b2"]) jobs[name] = await start(name, "b", "long");
  jobs.c = await start("c", "c", "short");
  await until(() => started.length === 3);
  assert.deepEqual(started.toSorted(), ["a1", "a2", "c"]);
  jobs.a3.cancel();
  await assert.rejects(jobs.a3.done, /left/);
  jobs.a1.release();
  jobs.a2.release();
  await until(() => started.length === 5);
  assert.deepEqual(started.slice(3).sort(), ["a4", "b1"]);
  const rest = Object.values(jobs).filter((job) => job !== jobs.a3);
  for (const { release } of rest) release();
  assert.deepEqual(await Promise.all(rest.map(({ done }) => done)), [6e5, 6e5, 6e5, 6e5, 6e5, 6e5, 8000]);
});
