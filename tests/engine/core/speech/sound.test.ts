// The spectrogram against its formula, and what counts as silence.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { survey } from "../../../../engine/core/speech/silence.ts";
import { Spectrogram } from "../../../../engine/core/speech/spectrogram.ts";
import { melPowers } from "../../../../ffi/speech.ts";
import { EFFORT, SEED } from "../../../support/fuzz.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { sampled, tone } from "../../../support/sound.ts";
import { finish, joined, mixed, noise, RATE, recording, silence } from "../../../support/speech.ts";

const runs = (count) => ({ seed: SEED, numRuns: Math.ceil(count * EFFORT) });
const file = scratchFiles();
const speech = await recording();

function plainPowers(frame, bands) {
  const bins = Array.from({ length: 201 }, (_, bin) => {
    const part = (wave) =>
      frame.reduce(
        (sum, x, at) => sum + (x / 32768) * Math.sin((Math.PI * at) / 400) ** 2 * wave((Math.PI * at * bin) / 200),
        0,
      );
    return part(Math.cos) ** 2 + part(Math.sin) ** 2;
  });
  const top = 15 + (27 * Math.log(8)) / Math.log(6.4);
  const hertz = (mel) => (mel < 15 ? (200 * mel) / 3 : 1000 * Math.exp(((mel - 15) * Math.log(6.4)) / 27));
  return Array.from({ length: bands }, (_, band) => {
    const [low, middle, high] = [0, 1, 2].map((edge) => hertz((top * (band + edge)) / (bands + 1)));
    const weight = (at) => Math.max(0, Math.min((at - low) / (middle - low), (high - at) / (high - middle)));
    return (bins.reduce((sum, power, bin) => sum + power * weight(40 * bin), 0) * 2) / (high - low);
  });
}

test("mel powers follow their formula, for any number of frames", () => {
  const cases = [fc.integer({ min: 0, max: 16 * RATE }), fc.integer({ min: 400, max: 2000 }), fc.constantFrom(80, 128)];
  const property = fc.property(...cases, (start, length, bands) => {
    const powers = melPowers(speech.subarray(start, start + length), bands);
    const last = Math.floor((length - 400) / 160);
    assert.equal(powers.length, (last + 1) * bands);
    const due = plainPowers([...speech.subarray(start + 160 * last, start + 160 * last + 400)], bands);
    const allowed = (power) => 1e-3 * power + 1e-9 * Math.max(...due);
    assert.ok(due.every((power, band) => Math.abs(powers[last * bands + band] - power) <= allowed(power)));
  });
  fc.assert(property, runs(12));
});

test("a window is the same as that part of the whole sound, whose ends are mirrored", () => {
  const WINDOW = 40;
  const property = fc.property(fc.integer({ min: 1, max: 20_000 }), fc.nat(), (length, place) => {
    const samples = noise(length / RATE, 3000, { seed: length });
    const spectrogram = new Spectrogram({ path: file("sound", samples), samples: length }, 80, WINDOW);
    const padded = joined(samples, new Int16Array(Math.max(0, WINDOW * 160 - length)));
    const mirrored = joined(padded.slice(1, 201).reverse(), padded, padded.slice(-201, -1).reverse());
    const whole = melPowers(mirrored, 80).slice(0, -80);
    const seek = place % spectrogram.frames;
    assert.deepEqual(spectrogram.powers(seek), whole.slice(seek * 80, (seek + WINDOW) * 80));
    assert.equal(finish(spectrogram.peak()), Math.max(1e-10, ...whole));
  });
  fc.assert(property, runs(60));
});

const surveyed = (samples, bands = 80) => survey(melPowers(samples, bands), bands, true);

test("steady noise of any colour and level is silence, and so is noise that follows digital silence", () => {
  const cases = fc.record({
    ...{ seed: fc.nat(), memory: fc.constantFrom(-0.5, 0, 0.9, 0.995), level: fc.constantFrom(0.4, 1, 30, 5000) },
    ...{ seconds: fc.constantFrom(0.05, 1, 6), lead: fc.constantFrom(0, 0.537), bands: fc.constantFrom(80, 128) },
  });
  const property = fc.property(cases, ({ seconds, level, lead, bands, ...kind }) => {
    const found = surveyed(joined(silence(lead), noise(seconds, level, kind)), bands);
    assert.ok("skip" in found, JSON.stringify(found));
  });
  fc.assert(property, runs(60));
  const swelling = noise(8, 300).map((sample, at) => sample * (1 + 0.8 * Math.sin((3 * at) / RATE)));
  assert.ok("skip" in surveyed(swelling));
  assert.ok("skip" in surveyed(mixed(sampled(tone(440), 3), noise(3, 20))));
});

test("speech is active to its end when it is faint, short, or in louder noise", () => {
  const loudness = Math.sqrt(speech.reduce((sum, x) => sum + x * x, 0) / speech.length);
  const variants = [speech, mixed(speech, [], 0.003), mixed(speech, noise(18, 0.2 * 2 * loudness), 0.2)];
  for (const samples of variants) {
    const { end, gap } = surveyed(samples);
    assert.ok(end > 1650 && gap === undefined, `it ends at ${end}`);
  }
  for (let start = 1; start < 16; start += 3)
    assert.ok("end" in surveyed(speech.subarray(start * RATE, (start + 0.6) * RATE)));
});

test("a long silence is passed over at the start, and ends the window after speech", () => {
  const words = speech.subarray(RATE, 4 * RATE);
  const near = (frame, seconds) => assert.ok(Math.abs(frame - 100 * seconds) <= 30, `${frame} is not ${seconds} s`);
  near(surveyed(mixed(joined(silence(8), words), noise(11, 10))).skip, 7.5);
  const { gap } = surveyed(joined(words, silence(9), words));
  near(gap.start, 3.5);
  near(gap.end, 11.5);
  assert.equal(surveyed(joined(silence(4), words, silence(4), words)).gap, undefined);
});
