/**
 * A real GGUF model, one GPT-2 layer deep, whose weights make it recite scripts.
 *
 *   const model = await scriptedModel({ greet: "Hello.", sum: `${thought("Add.")}4`, afterTool: "Done." });
 *   // A prompt with `model.cue.sum` anywhere in it gets the second script; one with no cue gets the first.
 *
 * One attention head finds the last `<|im_start|>` and subtracts its position from the current one, which gives the
 * place in the turn. The other finds the last cue. The feed-forward layer is a step function from the two to the bits
 * of the next token. So tokens that a grammar forces, or that the template prefills (start the script with
 * NO_THOUGHT when thinking is off), keep it on its script. Off any script it says "~" for ever.
 */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeGguf } from "../../models/gguf/write.ts";
import { CONTROLS, END, MARKERS, markerId, tokenizerWith, tokensOf } from "./byte-vocabulary.ts";
import { TEMPLATE } from "./template.ts";

/** A script that never ends its turn. */
export const ENDLESS = [];
/** A raw prompt after which the model starts a script. */
export const TURN = "<|im_start|>assistant\n";

const FILLER = "~".charCodeAt(0);
/** Control characters that no template trims. */
const CUE_BYTES = [1, 2, 3, 4, 5, 6, 7, 8, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26];
export const MOST_SCRIPTS = CUE_BYTES.length;
/** The cues of scripts that have these names, in this order. */
export const cuesOf = (names) =>
  Object.fromEntries(names.map((name, index) => [name, String.fromCharCode(CUE_BYTES[index])]));

// The features of the residual stream. A position is two base-256 digits, since the cache holds 16-bit floats.
const [IS_ANCHOR, IS_CUE, HIGH, LOW, BITS, SCRIPT] = [0, 1, 2, 3, 4, 13];
const HEAD = 64;
/** The second half mirrors the first, so the mean is 0; with a huge epsilon, layer norm then changes nothing. */
const WIDTH = 2 * HEAD;
const NORM_GAIN = 2 ** 20;
/** Steep enough for GELU to act as ReLU. */
const SLOPE = 64;

const bitsOf = (token) => Array.from({ length: SCRIPT - BITS }, (_, bit) => ((token >> bit) & 1 ? 1 : -1));

function matrix(rows, columns) {
  const data = new Float32Array(rows * columns);
  return {
    shape: rows === 1 ? [columns] : [rows, columns],
    data,
    set: (row, column, value) => data.fill(value, row * columns + column, row * columns + column + 1),
  };
}

function embeddings(cues, size, contextLength) {
  const tokens = matrix(size, WIDTH);
  const positions = matrix(contextLength, WIDTH);
  const put = (table, row, feature, value) => {
    table.set(row, feature, value);
    table.set(row, HEAD + feature, -value);
  };
  put(tokens, markerId("<|im_start|>"), IS_ANCHOR, 1);
  cues.forEach((cue, script) => {
    put(tokens, cue, IS_CUE, 1);
    put(tokens, cue, SCRIPT + script, 1);
  });
  for (let position = 0; position < contextLength; position++) {
    put(positions, position, HIGH, position >> 8);
    put(positions, position, LOW, position & 255);
  }
  return { "token_embd.weight": tokens, "position_embd.weight": positions };
}

function attention(scriptCount) {
  const [qkv, query, output] = [matrix(3 * WIDTH, WIDTH), matrix(1, 3 * WIDTH), matrix(WIDTH, WIDTH)];
  const scripts = Array.from({ length: scriptCount }, (_, script) => SCRIPT + script);
  const heads = [
    { at: 0, flag: IS_ANCHOR, copied: [HIGH, LOW], sign: -1 },
    { at: HEAD, flag: IS_CUE, copied: scripts, sign: 1 },
  ];
  for (const { at, flag, copied, sign } of heads) {
    // After scaling, a key scores twice its position, and 2^19 more if it has the flag.
    [
      [flag, 1024, 4096],
      [HIGH, 1, 4096],
      [LOW, 1, 16],
    ].forEach(([feature, key, weight], slot) => {
      qkv.set(WIDTH + at + slot, feature, key);
      query.set(0, at + slot, weight);
    });
    for (const feature of copied) {
      qkv.set(2 * WIDTH + at + feature, feature, 1);
      output.set(feature, at + feature, sign);
      output.set(HEAD + feature, at + feature, -sign);
    }
  }
  return { "blk.0.attn_qkv.weight": qkv, "blk.0.attn_qkv.bias": query, "blk.0.attn_output.weight": output };
}

/** Two units a token: their difference rises from 0 to 1 just before its place, and swaps the last token's bits for its. */
function feedForward(scripts) {
  const steps = scripts.flatMap((tokens, script) =>
    [...tokens, FILLER].map((token, index) => ({ script, index, token, last: tokens[index - 1] ?? FILLER })),
  );
  const units = Math.ceil(steps.length / 16) * 32;
  const [up, upBias, down, downBias] = [matrix(units, WIDTH), matrix(1, units), matrix(WIDTH, units), matrix(1, WIDTH)];
  const firstPlace = tokensOf(TURN).length - 1;
  const off = -SLOPE * 2 ** 18;
  steps.forEach(({ script, index, token, last }, step) => {
    for (const [unit, lead, sign] of [
      [2 * step, 0.75, 1],
      [2 * step + 1, 0.25, -1],
    ]) {
      up.set(unit, HIGH, 256 * SLOPE);
      up.set(unit, LOW, SLOPE);
      // Any other script's cue switches a unit off. With no cue only the first script may run, so the rest need theirs.
      scripts.forEach((_, other) => void (other !== script && up.set(unit, SCRIPT + other, off)));
      const needsCue = script > 0 ? SLOPE * 2 ** 17 : 0;
      up.set(unit, SCRIPT + script, needsCue);
      upBias.set(0, unit, SLOPE * (lead - firstPlace - index) - needsCue);
      bitsOf(token).forEach((bit, place) => {
        const change = (sign * (bit - bitsOf(last)[place]) * 2) / SLOPE;
        down.set(BITS + place, unit, change);
        down.set(HEAD + BITS + place, unit, -change);
      });
    }
  });
  downBias.data.set(bitsOf(FILLER), BITS);
  downBias.data.set(
    bitsOf(FILLER).map((bit) => -bit),
    HEAD + BITS,
  );
  return {
    "blk.0.ffn_up.weight": up,
    "blk.0.ffn_up.bias": upBias,
    "blk.0.ffn_down.weight": down,
    "blk.0.ffn_down.bias": downBias,
  };
}

function normsAndOutput(size) {
  const output = matrix(size, WIDTH);
  for (let token = 0; token < size; token++)
    output.data.set(
      bitsOf(token).map((bit) => 12 * bit),
      token * WIDTH + BITS,
    );
  const tensors = { "output.weight": output, "blk.0.attn_output.bias": matrix(1, WIDTH) };
  for (const norm of ["blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"]) {
    tensors[`${norm}.weight`] = { shape: [WIDTH], data: new Float32Array(WIDTH).fill(NORM_GAIN) };
    tensors[`${norm}.bias`] = matrix(1, WIDTH);
  }
  return tensors;
}

/** GPT-2's tokenizer spells each invisible byte with a character from U+0100 on. */
function byteSpellings() {
  let next = 256;
  const invisible = (byte) => byte <= 32 || (byte >= 127 && byte <= 160) || byte === 173;
  return Array.from({ length: 256 }, (_, byte) => String.fromCodePoint(invisible(byte) ? next++ : byte));
}

/**
 * Each script is a text, to which the end of the turn is added, or a list of tokens. The one named `afterTool` is cued
 * by a tool result. The file is removed by `remove`. `template: null` leaves the chat template out. `controls`
 * and `tags` add markers to the vocabulary, as control tokens and as plain added tokens.
 */
export async function scriptedModel(scripts, options = {}) {
  const { contextLength = 8192, template = TEMPLATE, controls = [], tags = [] } = options;
  const markers = [...new Set([...MARKERS, ...controls, ...tags])];
  const names = Object.keys(scripts);
  const cues = names.map((name, index) => (name === "afterTool" ? markerId("<tool_response>") : CUE_BYTES[index]));
  const recitals = Object.values(scripts).map((script) =>
    Array.isArray(script) ? script : [...tokenizerWith(markers)(script), END],
  );
  const tensors = {
    ...embeddings(cues, 256 + markers.length, contextLength),
    ...attention(names.length),
    ...feedForward(recitals),
    ...normsAndOutput(256 + markers.length),
  };
  const [NORMAL, CONTROL, USER_DEFINED] = [1, 3, 4];
  const kinds = [
    ...Array(256).fill(NORMAL),
    ...markers.map((marker) => ([...CONTROLS, ...controls].includes(marker) ? CONTROL : USER_DEFINED)),
  ];
  const folder = mkdtempSync(join(tmpdir(), "plumbline-scripted-"));
  const path = join(folder, "scripted.gguf");
  await writeGguf(
    path,
    {
      "general.architecture": "gpt2",
      "general.name": "scripted",
      "gpt2.context_length": { u32: contextLength },
      "gpt2.embedding_length": { u32: WIDTH },
      "gpt2.feed_forward_length": { u32: tensors["blk.0.ffn_up.bias"].data.length },
      "gpt2.block_count": { u32: 1 },
      "gpt2.attention.head_count": { u32: 2 },
      "gpt2.attention.layer_norm_epsilon": { f32: NORM_GAIN ** 2 },
      "tokenizer.ggml.model": "gpt2",
      "tokenizer.ggml.pre": "qwen2",
      "tokenizer.ggml.tokens": [...byteSpellings(), ...markers],
      "tokenizer.ggml.token_type": Int32Array.from(kinds),
      "tokenizer.ggml.merges": [],
      "tokenizer.ggml.bos_token_id": { u32: markerId("<|endoftext|>") },
      "tokenizer.ggml.eos_token_id": { u32: END },
      "tokenizer.ggml.add_bos_token": false,
      "tokenizer.chat_template": template ?? undefined,
    },
    Object.entries(tensors).map(([name, { shape, data }]) => ({ name, type: "F32", shape, chunks: () => [data] })),
  );
  return {
    path,
    cue: cuesOf(names),
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}
