// Converting Whisper checkpoints: what is stored, what is read at each start, and what is refused.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { narrowed } from "../../../models/convert/speech/matrices.ts";
import { valuesOf } from "../../../models/convert/tensors/floats.ts";
import { resolveModel } from "../../../models/resolve.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { writeJson } from "../../support/tiny-pooling-models.ts";
import { convertTinyWhisper, writeTinyWhisper } from "../../support/tiny-whisper.ts";

const file = scratchFiles();
const usualCache = process.env.PLUMBLINE_CACHE;
before(() => Object.assign(process.env, { PLUMBLINE_CACHE: file("cache") }));
after(() => {
  if (usualCache === undefined) delete process.env.PLUMBLINE_CACHE;
  else process.env.PLUMBLINE_CACHE = usualCache;
});
const config = { max_source_positions: 50 };

test("F32 weights are stored as F16 only if that changes none of them", () => {
  const tensorOf = (...values) => ({
    ...{ type: "F32", shape: [values.length, 1] },
    rows: (indices) => new Uint8Array(Float32Array.from(indices, (row) => values[row]).buffer),
  });
  const exact = narrowed(tensorOf(0.5, -65504, 2 ** -24));
  assert.deepEqual([exact.type, ...valuesOf(exact)], ["F16", 0.5, -65504, 2 ** -24]);
  for (const other of [0.1, 65536, 2 ** -25]) assert.equal(narrowed(tensorOf(0.5, other)).type, "F32");
});

test("an edit to the generation config needs no new conversion, and the GGUF serves without it", async () => {
  const folder = writeTinyWhisper(file("edited"), { config, generation: { suppress_tokens: [5, -1, 1e6] } });
  const resolve = (name) => resolveModel(name, { log() {} });
  const first = await resolve(folder);
  assert.deepEqual(first.speech.suppressed, [5]);
  assert.deepEqual(first.speech.multilingual.languages, { en: 259, de: 260, ja: 261 });
  writeJson(folder, "generation_config.json", {
    language: "<|de|>",
    alignment_heads: [
      [1, 0],
      [24, 3],
    ],
    prev_sot_token_id: null,
  });
  const { path, speech } = await resolve(folder);
  assert.deepEqual([path, speech.multilingual.usualLanguage, speech.alignmentHeads], [first.path, "de", []]);
  assert.deepEqual((await resolve(path)).speech, first.speech);
});

test("a checkpoint that the graphs would compute differently is refused", async () => {
  const refusals = [
    [{ config: { ...config, activation_function: "relu" } }, /sets activation_function to "relu"/],
    [{ config: { ...config, decoder_attention_heads: 4 } }, /sets decoder_attention_heads to 4/],
    [{ config: { ...config, vocab_size: 400 } }, /does not end with a token for each time/],
    [{ config, generation: { lang_to_id: { "<|en|>": 9999 } } }, /<\|en\|> in lang_to_id .* one of the model's tokens/],
    [{ config, generation: { lang_to_id: {} } }, /lang_to_id .* must be a token for each language/],
  ];
  for (const [index, [options, message]] of refusals.entries()) {
    await assert.rejects(convertTinyWhisper(file(`refused-${index}`), options), message);
  }
  const overridden = { hfOverrides: { num_mel_bins: 128 }, log() {} };
  const folder = writeTinyWhisper(file("overridden"), { config });
  await assert.rejects(resolveModel(folder, overridden), /conv1.weight is \[64,80,3\], but .* \[64,128,3\]/);
});
