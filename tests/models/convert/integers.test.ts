// Integer and FP8 weights, from each tool's layout into ggml's blocks.

import assert from "node:assert/strict";
import { closeSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import fc from "fast-check";
import { valuesOf } from "../../../models/convert/tensors/floats.ts";
import { E4M3, E5M2 } from "../../../models/convert/tensors/minifloats.ts";
import { pickColumns, pickRows, reshape, stack, transpose } from "../../../models/convert/tensors/rearrange.ts";
import { range } from "../../../models/convert/tensors/tensor.ts";
import { ColumnReader } from "../../../models/convert/weights/columns.ts";
import { readEntries } from "../../../models/convert/weights/safetensors.ts";
import { openWeights } from "../../../models/convert/weights/weights.ts";
import { EFFORT, FUZZING, SEED } from "../../support/fuzz.ts";
import { entry, packWords } from "../../support/tiny-quantized.ts";
import { writeSafetensors } from "../../support/write-safetensors.ts";

const root = mkdtempSync(join(tmpdir(), "plumbline-integers-"));
after(() => rmSync(root, { recursive: true }));
const runs = { seed: SEED, numRuns: Math.ceil(50 * EFFORT) };

function withShard(entries, use) {
  const path = join(root, "weights.safetensors");
  writeSafetensors(path, entries);
  const file = openSync(path, "r");
  try {
    return use({ path, file });
  } finally {
    closeSync(file);
  }
}

const withWeights = (entries, reading, use, blockShape = []) =>
  withShard(entries, (shard) => use(openWeights([shard], blockShape, undefined, reading).weights));

function numbers(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

/** Random codes, zero points and scales, by row and then by column or group, and the weights that they stand for. */
function randomWeight({ seed = 1, bits = 4, height = 32, width = 128, size = 32, symmetric = true, shuffled = false }) {
  const below = numbers(seed);
  const groups = Math.ceil(width / size);
  const table = (columns, valueAt) => range(height, () => range(columns, valueAt));
  const groupOf = range(width, (at) => Math.floor((shuffled ? (at * 7) % width : at) / size));
  const codes = table(width, () => below(2 ** bits));
  const zeros = table(groups, () => (symmetric ? 2 ** (bits - 1) : below(2 ** bits)));
  const scales = table(groups, () => Math.f16round((1 + below(2000)) / 1e5));
  const values = codes.map((row, at) =>
    row.map((code, column) => (code - zeros[at][groupOf[column]]) * scales[at][groupOf[column]]),
  );
  return { bits, height, width, groups, groupOf, codes, zeros, scales, values, symmetric };
}

const turn = (rows) => range(rows[0].length, (column) => rows.map((row) => row[column]));

function packed(rows, bits, order = range(32 / bits)) {
  const flat = rows.flat();
  const words = packWords(flat.length / order.length, bits, (word, place) => flat[word * order.length + order[place]]);
  return [rows.length, rows[0].length / order.length, words];
}
const asWords = ([height, width, words]) => entry("I32", [height, width], words);
function turnedWords([height, width, words]) {
  const turned = Uint32Array.from(words, (_, at) => words[(at % height) * width + Math.floor(at / height)]);
  return entry("I32", [width, height], turned);
}
const halves = (rows) => entry("F16", [rows.length, rows[0].length], Float16Array.from(rows.flat()));
const signed = (rows, bits) =>
  entry(
    "I8",
    [rows.length, rows[0].length],
    Int8Array.from(rows.flat(), (code) => code - 2 ** (bits - 1)),
  );

const gptq =
  (less) =>
  ({ bits, codes, zeros, scales, groupOf }) => ({
    qweight: turnedWords(packed(codes, bits)),
    qzeros: asWords(
      packed(
        turn(zeros).map((row) => row.map((zero) => (zero - less) & (2 ** bits - 1))),
        bits,
      ),
    ),
    scales: halves(turn(scales)),
    g_idx: entry("I32", [groupOf.length], Int32Array.from(groupOf)),
  });
const AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7];
const LAYOUTS = {
  gptq: gptq(1),
  gptq_v2: gptq(0),
  awq: ({ codes, zeros, scales }) => ({
    qweight: asWords(packed(turn(codes), 4, AWQ_ORDER)),
    qzeros: asWords(packed(turn(zeros), 4, AWQ_ORDER)),
    scales: halves(turn(scales)),
  }),
  pack: ({ bits, height, width, codes, zeros, scales, groupOf, symmetric }) => ({
    weight_packed: asWords(packed(codes, bits)),
    weight_scale: halves(scales),
    weight_shape: entry("I64", [2], BigInt64Array.of(BigInt(height), BigInt(width))),
    weight_g_idx: entry("I32", [width], Int32Array.from(groupOf)),
    ...(!symmetric && { weight_zero_point: turnedWords(packed(turn(zeros), bits)) }),
  }),
  int: ({ codes, zeros, scales }) => ({
    weight: signed(codes, 8),
    weight_scale: halves(scales),
    weight_zero_point: signed(zeros, 8),
  }),
};
const named = (name, entries) =>
  Object.fromEntries(Object.entries(entries).map(([suffix, each]) => [`${name}.${suffix}`, each]));

/** Q8_0 is off by at most half a step of its block, and a little for its scale's own rounding. */
function assertNear(tensor, rows, share, order) {
  const [found, due] = [valuesOf(tensor, order), (order?.map((at) => rows[at]) ?? rows).flat()];
  assert.equal(found.length, due.length);
  for (let first = 0; first < due.length; first += 32) {
    const limit = share * Math.max(...due.slice(first, first + 32).map(Math.abs)) + (share && 1e-5);
    const wrong = range(32).find((at) => Math.abs(found[first + at] - Math.fround(due[first + at])) > limit);
    assert.equal(wrong, undefined, `weight ${first + wrong} is ${found[first + wrong]}, not ${due[first + wrong]}`);
  }
}
const Q8 = 0.0045;

test("each layout gives its weights in any order of rows, and exactly unless it says that it rounds", FUZZING, () => {
  const shapes = fc.record({
    seed: fc.nat(),
    bits: fc.constantFrom(4, 8),
    height: fc.constantFrom(8, 24, 40),
    width: fc.constantFrom(64, 80, 96, 160, 320),
    size: fc.constantFrom(16, 32, 64, 128, 1024),
    symmetric: fc.boolean(),
    shuffled: fc.boolean(),
  });
  const check = (layout, drawn, picks) => {
    const fixed = { awq: { bits: 4, shuffled: false }, int: { bits: 8, shuffled: false } }[layout];
    const { bits, width, size, symmetric, shuffled } = { ...drawn, ...fixed };
    const weight = randomWeight({ ...drawn, ...fixed });
    const integers = { bits: 4, groupSizes: [size], isGptqV2: layout === "gptq_v2" };
    withWeights(named("w", LAYOUTS[layout](weight)), { integers, onRoundedScale: assert.fail }, (weights) => {
      const tensor = weights.get("w.weight");
      const isWhole = size >= 32 && !(shuffled && size < width) && (symmetric || bits === 4);
      const small = bits === 8 || !isWhole ? "Q8_0" : symmetric ? "Q4_0" : "Q4_1";
      assert.equal(tensor.type, width % 32 ? "BF16" : small);
      assert.equal(tensor.rounding === undefined, width % 32 === 0 && isWhole && symmetric);
      const share = tensor.rounding === undefined ? 0 : tensor.type === "Q4_1" ? 0.001 : Q8;
      assertNear(
        tensor,
        weight.values,
        share,
        picks.map((pick) => pick % weight.height),
      );
    });
  };
  const plain = { seed: 1, bits: 4, height: 8, width: 64, size: 32, symmetric: true, shuffled: false };
  const kinds = [{}, { bits: 8 }, { symmetric: false }, { shuffled: true }, { size: 16 }, { width: 80 }];
  const examples = Object.keys(LAYOUTS).flatMap((layout) =>
    kinds.map((kind) => [layout, { ...plain, ...kind }, [7, 0]]),
  );
  const picks = fc.array(fc.nat(), { minLength: 1, maxLength: 20 });
  fc.assert(fc.property(fc.constantFrom(...Object.keys(LAYOUTS)), shapes, picks, check), {
    ...runs,
    numRuns: runs.numRuns + examples.length,
    examples,
  });
});

test("columns read the same through bands of any width", () => {
  const [height, width] = [37, 23];
  const numbered = Int32Array.from(range(height * width));
  withShard({ w: entry("I32", [height, width], numbered) }, (shard) => {
    const [stored] = readEntries(shard);
    const check = (bandBytes, columns) => {
      const due = columns.flatMap((column) => range(height, (row) => row * width + column));
      assert.deepEqual([...new Int32Array(new ColumnReader(bandBytes).read(stored, columns).buffer)], due);
    };
    fc.assert(fc.property(fc.integer({ min: 1, max: 4000 }), fc.array(fc.nat(width - 1)), check), runs);
  });
});

test("a rearranged weight keeps its blocks if they move whole, and else becomes Q8_0 and says why", () => {
  const [a, b] = [randomWeight({}), randomWeight({ seed: 2, symmetric: false })];
  withWeights({ ...named("a", LAYOUTS.gptq(a)), ...named("b", LAYOUTS.awq(b)) }, {}, (weights) => {
    const [first, second] = [weights.get("a.weight"), weights.get("b.weight")];
    const turned = (shift) => range(128, (at) => (at + shift) % 128);
    const columns = (order) => a.values.map((row) => order.map((at) => row[at]));
    for (const [tensor, type, rounding, due] of [
      [pickRows(first, [5, 0, 31]), "Q4_0", undefined, [5, 0, 31].map((at) => a.values[at])],
      [pickColumns(first, turned(64)), "Q4_0", undefined, columns(turned(64))],
      [reshape(first, [32, 2, 64]), "Q4_0", undefined, a.values],
      [stack(2, () => first), "Q4_0", undefined, [...a.values, ...a.values]],
      [pickColumns(first, turned(16)), "Q8_0", "moved", columns(turned(16))],
      [transpose(first), "Q8_0", "moved", turn(a.values)],
      [stack(2, (at) => [first, second][at]), "Q8_0", "mixed", [...a.values, ...b.values]],
      [reshape(first, [32, 8, 16]), "BF16", "rows", a.values],
    ]) {
      assert.deepEqual([tensor.type, tensor.rounding], [type, rounding]);
      assertNear(tensor, due, rounding ? 0.006 : 0);
    }
    assert.equal(stack(2, () => second).rounding, "offsets");
  });
});

test("FP8 rounds to Q8_0 with the scale of the right tile, whether or not tiles hold whole blocks", () => {
  const check = (seed, dtype, down, across) => {
    const [below, table, height, width] = [numbers(seed), dtype === "F8_E4M3" ? E4M3 : E5M2, 5, 96];
    const codes = Uint8Array.from(range(2 * height * width, () => below(120) + 128 * below(2)));
    const grid = [Math.ceil(height / down), Math.ceil(width / across)];
    const scales = Float32Array.from(range(2 * grid[0] * grid[1], () => (1 + below(100)) / 1e4));
    const due = range(2 * height, (row) =>
      range(width, (column) => {
        const tile = Math.floor(row / height) * grid[0] + Math.floor((row % height) / down);
        return table[codes[row * width + column]] * scales[tile * grid[1] + Math.floor(column / across)];
      }),
    );
    const entries = { w: entry(dtype, [2, height, width], codes), w_scale: entry("F32", [2, ...grid], scales) };
    const use = (weights) => {
      assert.deepEqual([weights.get("w").type, weights.get("w").rounding], ["Q8_0", "fp8"]);
      assertNear(weights.get("w"), due, 2 * Q8);
    };
    withWeights(entries, {}, use, [down, across]);
  };
  const sizes = [fc.constantFrom(1, 2, 5), fc.constantFrom(16, 32, 48, 64, 96)];
  fc.assert(fc.property(fc.nat(), fc.constantFrom("F8_E4M3", "F8_E5M2"), ...sizes, check), runs);
});

test("FP8 weights within an eighth of their block's largest are not changed", () => {
  const check = (codes) => {
    const entries = { w: entry("F8_E4M3", [1, 32], codes), w_scale: entry("F32", [], Float32Array.of(0.75)) };
    const due = [...codes].map((code) => 0.75 * E4M3[code]);
    const least = Math.max(...due.map(Math.abs)) / 8;
    const large = (values) => [...values].filter((_, at) => Math.abs(due[at]) >= least).map((value) => value + 0);
    withWeights(entries, {}, (weights) => assert.deepEqual(large(valuesOf(weights.get("w"))), large(due)));
  };
  const codes = fc.uint8Array({ minLength: 32, maxLength: 32, max: 254 }).filter((each) => !each.includes(127));
  fc.assert(fc.property(codes, check), runs);
});

test("MXFP8's scales are powers of two", () => {
  const entries = {
    w: entry("F8_E4M3", [1, 64], new Uint8Array(64).fill(0x38)),
    w_scale: entry("U8", [1, 2], Uint8Array.of(125, 130)),
  };
  withWeights(entries, {}, (weights) => assertNear(weights.get("w"), [range(64, (at) => (at < 32 ? 0.25 : 8))], Q8));
});

test("a scale that F16 does not hold is reported, and entries that do not agree are refused", () => {
  const weight = randomWeight({ bits: 8, height: 8, width: 32 });
  const scales = Float32Array.of(1, 0.5, 0.1, 1, 1, 1, 1, 1);
  const heard = [];
  const fine = { ...LAYOUTS.int(weight), weight_scale: entry("F32", [8, 1], scales) };
  withWeights(named("w", fine), { onRoundedScale: (scale) => heard.push(scale) }, (weights) =>
    valuesOf(weights.get("w.weight")),
  );
  assert.deepEqual(heard, [scales[2]]);

  const sound = LAYOUTS.gptq(randomWeight({}));
  for (const [change, message] of [
    [{ g_idx: entry("I32", [128], new Int32Array(128).fill(4)) }, /w\.g_idx does not put 128 columns in 4 groups/],
    [{ qzeros: entry("I32", [4, 3], new Int32Array(12)) }, /w\.qweight .* no known layout/],
    [{ scales: entry("F16", [128], new Float16Array(128)) }, /no known layout/],
  ]) {
    withWeights(named("w", { ...sound, ...change }), {}, (weights) =>
      assert.throws(() => weights.get("w.weight"), message),
    );
  }
});
