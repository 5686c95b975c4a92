// A damaged GGUF or safetensors file is read soundly, or refused with a message.

import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { SetupError } from "../../common/setup-error.ts";
import { Unsupported } from "../../models/checkpoint/unsupported.ts";
import { planConversion } from "../../models/convert/convert.ts";
import { asBf16 } from "../../models/convert/tensors/floats.ts";
import { chunks } from "../../models/convert/tensors/tensor.ts";
import { openWeights } from "../../models/convert/weights/weights.ts";
import { describeGguf } from "../../models/gguf/describe.ts";
import { tensorBytes } from "../../models/gguf/format.ts";
import { readGgufHeader } from "../../models/gguf/read.ts";
import { writeGguf } from "../../models/gguf/write.ts";
import { FUZZING, fuzz } from "../support/fuzz.ts";
import { scratchFiles } from "../support/scratch.ts";
import { TINY_ARCHITECTURES, writeTinyCheckpoint } from "../support/tiny-checkpoint.ts";
import { writeSafetensors } from "../support/write-safetensors.ts";

const file = scratchFiles();
const isRefusal = (error) => error instanceof SetupError || error instanceof Unsupported;
const u64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer).toString("latin1");
const u32 = (value) => u64(value).slice(0, 4);
const written = (text) => file("damaged", Buffer.from(text, "latin1"));

test("GGUF", FUZZING, async () => {
  const metadata = {
    "general.architecture": "bert",
    "general.alignment": { u32: 32 },
    "bert.attention.causal": false,
    "general.sampling.temp": { f32: 0.5 },
    "tokenizer.chat_template": "{{ x }}",
    "tokenizer.ggml.tokens": ["a", "", "ccc"],
    "tokenizer.ggml.token_type": Int32Array.of(1, 3, 4),
  };
  const tensor = (name, type, shape) => ({
    ...{ name, type, shape },
    chunks: () => [new Uint8Array(tensorBytes({ type, shape }))],
  });
  await writeGguf(file("sound"), metadata, [tensor("a", "F32", [2, 2]), tensor("cls.weight", "Q8_0", [1, 32])]);
  const words = [0, 1, 3, 8, 9, 12, 2 ** 28, 2 ** 32 - 1, 2 ** 32, 2n ** 63n, 2n ** 64n - 1n].flatMap((value) => [
    u32(value),
    u64(value),
  ]);
  const parse = (text) => {
    const path = written(text);
    describeGguf(path);
    for (const stored of readGgufHeader(path, () => true).tensors) {
      assert.ok(Number.isInteger(stored.offset) && stored.offset + tensorBytes(stored) <= text.length);
    }
  };
  fuzz({ samples: [readFileSync(file("sound"), "latin1")], words, count: 1500, parse, isRefusal });
});

test("a GGUF's counts are not believed just because the file is large", () => {
  const header = (tensors, keys) => `GGUF${u32(3)}${u64(tensors)}${u64(keys)}`;
  const array = (type, count) => `${header(0, 1)}${u64(1)}k${u32(9)}${u32(type)}${u64(count)}`;
  for (const start of [header(2 ** 27, 0), header(0, 2 ** 28), array(0, 2 ** 31), array(8, 2 ** 28)]) {
    const path = written(start);
    truncateSync(path, 2 ** 32);
    assert.throws(() => readGgufHeader(path, () => true), /is damaged: it lists \d+ /);
  }
  const stepsOut = [array(4, 100), `${array(8, 1)}${u64(100)}`, `${array(8, 1)}${u64(2 ** 32)}`];
  for (const text of stepsOut) assert.throws(() => readGgufHeader(written(text)), /is truncated/);
  const unaligned = `${header(0, 1)}${u64(17)}general.alignment${u32(4)}${u32(0)}`;
  assert.throws(() => readGgufHeader(written(unaligned)), /alignment is 0/);
});

const WORDS = [
  ...'[ ] [] [0] [1] ,0 ,1 { } " : null F32 BF16 U8 I64 F8_E4M3 constructor __proto__'.split(" "),
  ..."_scale _scale_inv _scale_2 _packed _blocks _scales".split(" "),
];

/** Puts each mutant of a file's header in the place of its own, and gives `use` the weights. */
function fuzzHeader(path, count, use) {
  const sound = readFileSync(path, "latin1");
  const end = 8 + Number(Buffer.from(sound, "latin1").readBigUInt64LE());
  const data = Buffer.from(sound.slice(end), "latin1");
  const parse = (header) => {
    writeFileSync(path, Buffer.concat([Buffer.from(u64(header.length) + header, "latin1"), data]));
    const shard = { path, file: openSync(path, "r") };
    try {
      for (const tensor of use(openWeights([shard], []).weights)) {
        if (tensor) assert.equal(Buffer.concat([...chunks(tensor)]).length, tensorBytes(tensor));
      }
    } finally {
      closeSync(shard.file);
    }
  };
  fuzz({ samples: [sound.slice(8, end)], words: WORDS, count, parse, isRefusal, reshape });
}

/** Most changes to a shape break its size, which is checked first. These keep it, or make it nothing. */
function reshape(header, below) {
  const entries = JSON.parse(header);
  const names = Object.keys(entries).filter((name) => entries[name].shape);
  const entry = entries[names[below(names.length)]];
  const count = entry.shape.reduce((product, extent) => product * extent, 1);
  const same = [[count], [count, 1], [1, count], [1, 1, 1, 1, count], entry.shape.toReversed(), [2, count / 2], []];
  const shapes = [...same, [0], [0, 64], [64, 0], [2 ** 40, 0], [0, 2 ** 40]];
  entry.shape = shapes[below(shapes.length)];
  if (entry.shape.includes(0)) entry.data_offsets[1] = entry.data_offsets[0];
  return JSON.stringify(entries);
}

test("safetensors, in every precision", FUZZING, () => {
  const entry = (dtype, ...shape) => {
    const bytes = shape.reduce((count, extent) => count * extent, { F32: 4, BF16: 2 }[dtype] ?? 1);
    return { dtype, shape, data: [new Uint8Array(bytes).fill(56)] };
  };
  writeSafetensors(file("precisions"), {
    a: entry("BF16", 2, 4),
    ...{ b: entry("F8_E4M3", 4, 4), b_scale_inv: entry("F32", 2, 2) },
    ...{ c: entry("U8", 1, 32), c_scale: entry("F8_E4M3", 1, 4), c_scale_2: entry("F32") },
    ...{ d_blocks: entry("U8", 1, 1, 16), d_scales: entry("U8", 1, 1) },
  });
  fuzzHeader(file("precisions"), 1000, (weights) => {
    const tensors = [..."abcd"].map((name) => weights.get(name));
    return [...tensors, asBf16(tensors[2])];
  });
});

for (const architecture of TINY_ARCHITECTURES) {
  test(`safetensors of ${architecture}`, FUZZING, () => {
    const folder = file(architecture);
    writeTinyCheckpoint(folder, architecture);
    const { model } = planConversion(folder, {});
    fuzzHeader(`${folder}/model.safetensors`, 100, (weights) => Object.values(model.tensors(weights)));
  });
}
