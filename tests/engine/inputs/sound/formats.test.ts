// Every container and codec against FFmpeg's samples, a browser's recordings, and damaged files.

import assert from "node:assert/strict";
import { readFileSync, truncateSync } from "node:fs";
import { before, describe, test } from "node:test";
import fc from "fast-check";
import { listen } from "../../../../api/http/listen.ts";
import { decodeSound, SoundFault } from "../../../../ffi/sound.ts";
import { launchChromium, needsChromium } from "../../../api/page/browser.ts";
import { fakeSpeech, TRANSCRIPTIONS } from "../../../support/fake-speech.ts";
import { EFFORT, FUZZING, SEED } from "../../../support/fuzz.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { SLOW } from "../../../support/server.ts";
import { agreement, ffmpeg, needsFfmpeg, samplesOf } from "../../../support/sound.ts";
import { decode } from "./decode.ts";

const FRAGMENTED = "-movflags empty_moov+default_base_moof -frag_duration 200000";
const SIX = "-af pan=5.1|c0=c0|c1=c0|c2=c0|c3=0*c0|c4=c0|c5=c0";

/** FFmpeg's options for each file. Those whose name starts with "video" have pictures too. */
const EXACT = {
  "s16.wav": "",
  "u8.wav": "-c:a pcm_u8 -ar 8000 -ac 1",
  "s24.wav": "-c:a pcm_s24le -ar 96000",
  "s32.wav": "-c:a pcm_s32le -ar 11025",
  "f32.wav": "-c:a pcm_f32le -ar 22050",
  "f64.wav": "-c:a pcm_f64le -ar 44101",
  "mulaw.wav": "-c:a pcm_mulaw -ar 8000",
  "alaw.wav": "-c:a pcm_alaw -ar 8000",
  "rf64.wav": "-rf64 always",
  "a.aiff": "",
  "a.flac": "",
  "a.mp3": "",
  "phone.mp3": "-ar 8000 -ac 1",
  "vorbis.ogg": "-c:a libvorbis",
  "flac.oga": "-c:a flac",
  "a.opus": "",
  "voice.opus": "-ac 1 -b:a 12k -application voip",
  "index-last.m4a": "",
  "index-first.m4a": "-movflags faststart",
  "alac.m4a": "-c:a alac",
  "opus.mp4": "-c:a libopus",
  "video.mp4": "-c:v mpeg4",
  "video.mov": "-c:v mpeg4 -c:a pcm_s16le",
};
/** These keep some padding, or do not say what is padding. */
const PADDED = {
  "ima.wav": "-c:a adpcm_ima_wav",
  "ms.wav": "-c:a adpcm_ms",
  "no-length.mp3": "-q:a 5 -write_xing 0",
  "a.mp2": "",
  "a.aac": "",
  "fragmented.m4a": FRAGMENTED,
  "a.webm": "",
  "live.webm": "-live 1",
  "vorbis.webm": "-c:a libvorbis",
  "video.webm": "-c:v libvpx",
  "video.mkv": "-c:v mpeg4 -c:a aac",
};
const REFUSED = {
  "six.m4a": [SIX, /codec, AAC with 6 channels, is not/],
  "ac3.mka": ["-c:a ac3", /codec, AC-3, is not/],
  "a.wma": ["", /is WMA or WMV/],
  "video.avi": ["", /is AVI/],
  "video.mpg": ["", /MPEG program stream/],
  "video.ts": ["", /MPEG transport stream/],
  "video-mute.mp4": ["-an -c:v mpeg4", /no sound track/],
};

describe("formats", { skip: needsFfmpeg() }, () => {
  const scratch = scratchFiles();
  const read = (name) => readFileSync(scratch(name));
  const readable = Object.keys({ ...EXACT, ...PADDED });

  /** FFmpeg's samples of each file. Its own Opus decoder is not the reference one. */
  function references(names) {
    const decoder = (name) => (/opus/.test(name) ? ["-c:a", "libopus"] : []);
    const inputs = names.flatMap((name) => [...decoder(name), "-i", scratch(name)]);
    const output = (name, at) => ["-map", `${at}:a`, "-ac", "1", "-ar", "16000", "-f", "s16le", scratch(`${name}.raw`)];
    ffmpeg(inputs, names.flatMap(output));
  }

  before(() => {
    const options = { ...EXACT, ...PADDED, "six.opus": SIX, "six.wav": SIX };
    for (const [name, [words]] of Object.entries(REFUSED)) options[name] = words;
    const outputs = Object.entries(options).flatMap(([name, words]) => [
      ...`${name.startsWith("video") ? "-map 1" : ""} -map 0 ${words}`.split(" ").filter(Boolean),
      scratch(name),
    ]);
    // Sweeps, so that a shift in time cannot match.
    const sweeps =
      "aevalsrc=0.4*sin(2*PI*(200+1500*t)*t)|0.3*sin(2*PI*(3000-900*t)*t):s=44100:d=1,atrim=end_sample=44100";
    ffmpeg("-f", "lavfi", "-i", sweeps, "-f", "lavfi", "-i", "color=s=32x32:d=1", outputs);
    references(readable);
  }, SLOW);

  for (const name of readable) {
    test(name, async () => {
      const [samples, expected] = [await decode(scratch(name)), samplesOf(read(`${name}.raw`))];
      if (name in EXACT) assert.equal(samples.length, 16_000);
      else assert.ok(Math.abs(samples.length - expected.length) < 320, `${samples.length} for ${expected.length}`);
      // The two mirror and pad the ends differently.
      const decibels = agreement(samples.subarray(50, 15_950), expected.subarray(50));
      assert.ok(decibels > 55, `${decibels} dB`);
    });
  }

  for (const [name, [, message]] of Object.entries(REFUSED)) {
    test(`${name} is refused`, () => assert.rejects(decode(scratch(name)), message));
  }

  test("six channels of Opus sound like the same in a WAV", async () => {
    assert.ok(agreement(await decode(scratch("six.opus")), await decode(scratch("six.wav"))) > 20);
  });

  test("files that were joined end to end are heard to the end", async () => {
    for (const names of [
      ["a.mp3", "phone.mp3", "a.mp3"],
      ["a.opus", "vorbis.ogg", "voice.opus"],
    ]) {
      const { length } = await decode(scratch("joined", Buffer.concat(names.map(read))));
      assert.ok(length >= 48_000 && length < 53_000, `${length}`);
    }
  });

  test("a live recording that breaks off gives what it has", async () => {
    for (const name of ["a.mp3", "a.flac", "live.webm", "fragmented.m4a"]) {
      const samples = await decode(scratch("cut", read(name).subarray(0, read(name).length * 0.8)));
      assert.ok(samples.length > 8000, name);
      assert.deepEqual(samples.subarray(0, 8000), (await decode(scratch(name))).subarray(0, 8000));
    }
    await assert.rejects(decode(scratch("cut", read("index-last.m4a").subarray(0, 5000))), /damaged or cut short/);
  });

  test("Apple's tag for the lead-in is obeyed", async () => {
    const box = (kind, ...parts) => {
      const bytes = Buffer.concat(["\0\0\0\0", kind, ...parts].map((part) => Buffer.from(part, "latin1")));
      return bytes.writeUInt32BE(bytes.length) && bytes;
    };
    const value = box("data", "\0\0\0\x01\0\0\0\0 00000000 00000400 00000000 000000000000AC44");
    const tag = box("----", box("mean", "\0\0\0\0com.apple.iTunes"), box("name", "\0\0\0\0iTunSMPB"), value);
    const file = read("index-last.m4a").toString("latin1").replace("edts", "free").replace("udta", "free");
    const at = file.lastIndexOf("moov");
    const movie = box("moov", file.slice(at + 4), box("udta", box("meta", "\0\0\0\0", box("ilst", tag))));
    const samples = await decode(
      scratch("apple", Buffer.concat([Buffer.from(file.slice(0, at - 4), "latin1"), movie])),
    );
    assert.deepEqual(samples.subarray(0, 15_000), (await decode(scratch("index-last.m4a"))).subarray(0, 15_000));
  });

  test("the core of HE-AAC is heard", async () => {
    // The same packets, under a configuration that says that they carry the upper band too.
    const [plain, extended] = ["\x12\x10\x56\xe5\x00", "\x2a\x10\x88\x00\x00"];
    const file = read("index-last.m4a").toString("latin1");
    assert.ok(file.includes(plain));
    const samples = await decode(scratch("he", Buffer.from(file.replace(plain, extended), "latin1")));
    assert.deepEqual(samples, await decode(scratch("index-last.m4a")));
  });

  test("headers that make the decoder loop, panic or run out of memory harm only it", SLOW, async () => {
    for (const [name, box, bytes, patienceMs, message] of [
      ["fragmented.m4a", "trun", "\0\0\0\x01\xff\0\0\x01", 300, /no sound came of it/],
      ["fragmented.m4a", "trun", "\0\0\0\x01\0\0\0\x01\xff\0\0\0", 60_000, /^$/],
      ["index-first.m4a", "stsz", "\0\0\0\0\x18\0\0\0", 60_000, /out of memory/],
    ]) {
      const file = read(name);
      file.write(bytes, file.indexOf(box) + 4, "latin1");
      const path = scratch("found", file);
      // Its first packet is now 384 MiB, and the file has them.
      if (box === "stsz") truncateSync(path, 2 ** 29);
      const pieces = decodeSound(path, patienceMs, new AbortController().signal);
      await assert.rejects(Array.fromAsync(pieces), { kind: "damaged", message });
    }
  });

  test("a damaged file gives sound or a fault of the file's", FUZZING, async () => {
    const bytes = fc.constantFrom([0], [255], [128], [0, 0, 0, 0], [0, 0, 0, 1], [255, 255, 255, 255], [127, 255, 255]);
    const place = fc.oneof(fc.nat(80), fc.integer({ min: -900, max: 900 }));
    const edits = fc.array(fc.tuple(place, bytes), { minLength: 1, maxLength: 4 });
    const outcomes = new Set();
    const property = fc.asyncProperty(fc.constantFrom(...readable), edits, async (name, edits) => {
      const file = read(name);
      for (const [at, value] of edits) Buffer.from(value).copy(file, (at + file.length) % file.length);
      const pieces = decodeSound(scratch("fuzzed", file), 2000, new AbortController().signal);
      const outcome = await Array.fromAsync(pieces).catch((error) => error);
      assert.ok(Array.isArray(outcome) || outcome instanceof SoundFault, outcome);
      outcomes.add(outcome.kind);
    });
    await fc.assert(property, { seed: SEED, numRuns: Math.ceil(100 * EFFORT) });
    assert.ok(outcomes.has(undefined) && outcomes.has("damaged"));
  });

  test("what Chromium records and sends", { ...SLOW, skip: needsChromium() }, async (context) => {
    const server = fakeSpeech();
    const listener = await listen(server.app, { host: "127.0.0.1", port: 0 });
    const browser = await launchChromium(["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]);
    context.after(() => Promise.all([browser.close(), listener.close()]));
    const page = await browser.newPage();
    await page.goto(`${listener.url}/version`);
    const types = ["audio/webm", "audio/webm;codecs=pcm", "audio/mp4", "video/webm"];
    async function record([mimeType, path]) {
      const video = mimeType.startsWith("video") && { width: 32, height: 32 };
      const recorder = new MediaRecorder(await navigator.mediaDevices.getUserMedia({ audio: true, video }), {
        mimeType,
      });
      const pieces = [];
      recorder.ondataavailable = ({ data }) => pieces.push(data);
      recorder.start(200);
      await new Promise((resolve) => (recorder.onstart = resolve));
      await new Promise((resolve) => setTimeout(resolve, 1500));
      await new Promise((resolve) => Object.assign(recorder, { onstop: resolve }).stop());
      const body = new FormData();
      body.append("file", new Blob(pieces));
      body.append("prompt", mimeType);
      const answer = await (await fetch(path, { method: "POST", body })).text();
      return { answer, file: [...new Uint8Array(await body.get("file").arrayBuffer())] };
    }
    const recordings = await Promise.all(types.map((type) => page.evaluate(record, [type, TRANSCRIPTIONS])));
    for (const [at, { answer, file }] of recordings.entries()) {
      assert.match(answer, /Guten Tag/);
      scratch(`browser-${at}`, Uint8Array.from(file));
    }
    references(types.map((_, at) => `browser-${at}`));
    for (const { request, samples } of server.calls) {
      const expected = samplesOf(read(`browser-${types.indexOf(request.prompt)}.raw`));
      assert.equal(samples.length, expected.length);
      assert.ok(agreement(samples, expected) > 25, request.prompt);
    }
  });
});
