// Whisper against Transformers: features and logits of random checkpoints, and transcripts and word times of real ones.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { loadSpeech } from "../../engine/core/speech/load.ts";
import { Spectrogram } from "../../engine/core/speech/spectrogram.ts";
import { languageName } from "../../engine/frontend/speech/languages.ts";
import { EFFORT } from "../support/fuzz.ts";
import { engineDefaults } from "../support/in-process.ts";
import { needsPython, python } from "../support/needs.ts";
import { assertClose } from "../support/pooling.ts";
import { scratchFiles } from "../support/scratch.ts";
import { startServer } from "../support/server.ts";
import { needsSmolLM } from "../support/smollm.ts";
import * as sound from "../support/speech.ts";
import { convertTinyWhisper } from "../support/tiny-whisper.ts";

const { joined, noise, silence, transcribe, RATE } = sound;
const timeout = 1_800_000;
const skip = needsPython();
// Where one model can be had from the hub, so can the others.
const skipReal = skip || (await needsSmolLM()) || sound.needsEspeak();
const MODELS = ["tiny", ...(EFFORT > 1 ? ["tiny.en", "base", "small"] : [])].map((size) => `openai/whisper-${size}`);
const file = scratchFiles();

const speech = await sound.recording();
const long = joined(speech, silence(1), sound.atSpeed(speech, 1.08), silence(0.5), speech.subarray(0, 6 * RATE + 77));
const sentence = speech.subarray(0, 7.9 * RATE);
const spanish = "Buenos días. Mi hermano tiene una casa muy grande en la ciudad.";
const foreign = skipReal ? speech : await sound.spoken(file("spanish.wav"), "es", spanish);

const TRANSCRIPTS = {
  "a sound of two windows": { samples: long, language: "en" },
  "another language": { samples: foreign },
  ...(EFFORT > 1 && {
    "a recording": { samples: speech },
    "a translation": { samples: foreign, task: "translate" },
    "a prompt": { samples: sentence, prompt: "the new york times, café 東京. all in lower case" },
  }),
};

const transcriptsFor = (model) =>
  Object.entries(TRANSCRIPTS).filter(([, { samples }]) => !model.endsWith(".en") || samples !== foreign);

const TOKENS = [258, 260, 263, 268, 72, 105, 33, 300, 300, 7];
const SHAPES = {
  "80 bands, on a short sound": { samples: sentence, seek: 0, config: {} },
  "128 bands, one decoder layer and a head of its own, on the last window of a long sound": {
    ...{ samples: long, seek: 2222 },
    config: { num_mel_bins: 128, decoder_layers: 1, tie_word_embeddings: false },
  },
};

const cases = {};
const addCase = (name, { samples, ...rest }) => {
  cases[name] = { ...rest, path: file(`${Object.keys(cases).length}.pcm`, samples), samples: samples.length };
};
for (const [index, [name, { config, ...rest }]] of Object.entries(SHAPES).entries()) {
  const model = file(`random-${index}`);
  addCase(name, { ...rest, model, tokens: TOKENS, converted: await convertTinyWhisper(model, { config }) });
}
for (const model of skipReal ? [] : MODELS) {
  for (const [name, asked] of transcriptsFor(model)) addCase(`${model}: ${name}`, { ...asked, model });
}

let answers = null;
async function expected(name) {
  const script = fileURLToPath(new URL("speech.py", import.meta.url));
  file("cases.json", JSON.stringify(cases));
  answers ??= promisify(execFile)(python, ["-B", script, file(".")], {
    env: { ...process.env, OMP_NUM_THREADS: "1", HF_HUB_DISABLE_TELEMETRY: "1" },
  }).then(() => JSON.parse(readFileSync(file("expected.json"), "utf8")));
  return (await answers)[name];
}

for (const model of MODELS) {
  describe(model, { skip: skipReal }, () => {
    const it = sound.testsOfServer(() => startServer(model, [], { PLUMBLINE_CACHE: file("cache") }), { timeout });

    for (const [name, { samples, task, ...fields }] of transcriptsFor(model)) {
      it(`${name} has Transformers' segments and word times`, async (server) => {
        const path = task ? "translations" : "transcriptions";
        const [ours, theirs] = await Promise.all([
          transcribe(server, samples, { ...fields, ...(!task && sound.WORDS) }, { path }),
          expected(`${model}: ${name}`),
        ]);
        assert.equal(ours.language, task ? "english" : languageName(theirs.language));
        const texts = ({ segments }) => segments.map(({ text }) => text);
        assert.deepEqual(texts(ours), texts(theirs));
        // Transformers lets a time run past the end of the sound.
        const times = (spans) => spans.flatMap(({ start, end }) => [start, Math.min(end, ours.duration)]);
        assertClose(times(ours.segments), times(theirs.segments), 0.011);
        if (task) return;
        const words = theirs.segments.flatMap((segment) => segment.words);
        const spellings = (list) => list.map(({ word }) => word);
        assert.deepEqual(spellings(ours.words), spellings(words));
        const errors = times(ours.words).map((time, at) => Math.abs(time - times(words)[at]));
        const exact = errors.filter((error) => error < 0.011).length;
        console.log(
          `${name}: ${exact} of ${errors.length} word times equal, worst ${Math.max(...errors).toFixed(2)} s`,
        );
        assert.ok(exact >= 0.95 * errors.length);
      });
    }

    it("silence, noise and a click give no words", async (server) => {
      const click = joined(noise(2, 20), noise(0.02, 8000), noise(2, 20));
      const swelling = noise(8, 100).map((sample, at) => sample * (1 + 0.8 * Math.sin((3 * at) / RATE)));
      const quiet = [
        swelling,
        silence(0.01),
        silence(40),
        noise(1, 30),
        noise(35, 3),
        noise(9, 300, { memory: 0.99 }),
        click,
      ];
      for (const samples of quiet) assert.deepEqual((await transcribe(server, samples)).segments, []);
    });

    it("speech among long silences is all there, at its own times, and nothing else is", async (server) => {
      const all = joined(silence(41), sentence, silence(12), sentence, silence(45));
      const { text, segments } = await transcribe(server, sound.mixed(all, noise(112, 10)));
      // The sentence has words that each model spells in its own way.
      assert.match(text, /^(The New York Times( \S+){19,24} reality\. ?){2}$/);
      const isWithin = ({ start, end }) => [41, 60].some((at) => start > at - 1 && end < at + 9);
      assert.ok(segments.every(isWithin), JSON.stringify(segments.map(({ start, end }) => [start, end])));
    });
  });
}

const largestError = (ours, theirs) =>
  ours.reduce((worst, value, at) => Math.max(worst, Math.abs(value - theirs[at])), 0);

for (const name of Object.keys(SHAPES)) {
  test(`a random checkpoint matches with ${name}`, { skip, timeout }, async () => {
    const logits = await expected(name);
    const { path, samples, seek, converted } = cases[name];
    const spectrogram = new Spectrogram({ path, samples }, converted.speech.shape.bands, 3000);
    const peak = sound.finish(spectrogram.peak());
    const features = spectrogram.features(spectrogram.powers(seek), peak);
    const due = new Float32Array(new Uint8Array(readFileSync(`${path}.features`)).buffer);
    assert.ok(largestError(features, due) < 1e-3, `features are off by ${largestError(features, due)}`);

    const { network } = loadSpeech({ ...engineDefaults, path: converted.path }, converted.speech);
    sound.finish(network.encode(features));
    // Several tokens at once, and then one at a time.
    for (let [first, last] = [0, 3]; last < TOKENS.length; first = ++last) {
      const error = largestError(network.decode(TOKENS.slice(first, last + 1), first), logits[last]);
      assert.ok(error < 0.02, `logits at ${last} are off by ${error}`);
    }
  });
}
