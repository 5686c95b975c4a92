// Number formats, rearranged tensors and the GGUF writer.

import assert from "node:assert/strict";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import fc from "fast-check";
import { decodeFloats, encodeBf16, valuesOf } from "../../../models/convert/tensors/floats.ts";
import { E4M3, E5M2 } from "../../../models/convert/tensors/minifloats.ts";
import { pickColumns, pickRows, reshape, stack, transpose } from "../../../models/convert/tensors/rearrange.ts";
import { range } from "../../../models/convert/tensors/tensor.ts";
import { openWeights } from "../../../models/convert/weights/weights.ts";
import { readGgufHeader } from "../../../models/gguf/read.ts";
import { writeGguf } from "../../../models/gguf/write.ts";
import { writeSafetensors } from "../../support/write-safetensors.ts";

const root = mkdtempSync(join(tmpdir(), "plumbline-tensors-"));
after(() => rmSync(root, { recursive: true }));
const runs = { seed: 1, numRuns: 40 };
const FP4 = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6];

const entry = (dtype, shape, array) => ({ dtype, shape, data: [new Uint8Array(array.buffer)] });
const bytes = (length, limits) => fc.uint8Array({ minLength: length, maxLength: length, ...limits });
const stacked = (...matrices) => stack(matrices.length, (at) => matrices[at]);
const toBf16 = (values) => decodeFloats("BF16", encodeBf16(Float32Array.from(values)));

function withWeights(entries, use, blockShape = []) {
  const path = join(root, "weights.safetensors");
  writeSafetensors(path, entries);
  const file = openSync(path, "r");
  try {
    use(openWeights([{ path, file }], blockShape).weights);
  } finally {
    closeSync(file);
  }
}

test("a reshaped tensor has the same numbers, in whatever order its rows are read", () => {
  const extent = fc.integer({ min: 1, max: 5 });
  const check = (rows, parts, width, picks) => {
    const numbers = Float32Array.from(range(rows * parts * width));
    withWeights({ w: entry("F32", [rows, parts * width], numbers) }, (weights) => {
      const order = picks.map((pick) => pick % (rows * parts));
      const due = order.flatMap((row) => range(width, (column) => row * width + column));
      assert.deepEqual([...valuesOf(reshape(weights.get("w"), [rows, parts, width]), order)], due);
      assert.throws(() => reshape(weights.get("w"), [rows + 1, parts, width]), /does not fit the weights/);
    });
  };
  fc.assert(fc.property(extent, extent, extent, fc.array(fc.nat(), { minLength: 1 }), check), runs);
});

test("small floats have their published values, and BF16 rounds ties to even", () => {
  assert.deepEqual(
    [0x01, 0x08, 0x38, 0x7e, 0xb8].map((code) => E4M3[code]),
    [2 ** -9, 2 ** -6, 1, 448, -1],
  );
  assert.deepEqual(
    [0x01, 0x3c, 0x7b].map((code) => E5M2[code]),
    [2 ** -16, 1, 57_344],
  );
  assert.deepEqual(
    [...toBf16([1 + 2 ** -8, 1 + 3 * 2 ** -8, -1 - 2 ** -8 - 2 ** -20])],
    [1, 1 + 2 ** -6, -1 - 2 ** -7],
  );
});

test("any choice of rows and columns reads the same as from memory, near or far apart", () => {
  const [matrices, height, width] = [2, 70, 2048];
  const numbered = Float32Array.from(range(matrices * height * width));
  const picks = (extent) => fc.array(fc.nat(extent - 1), { minLength: 1, maxLength: 12 });
  withWeights({ w: entry("F32", [matrices, height, width], numbered) }, (weights) => {
    const property = fc.property(picks(height), picks(width), (rows, columns) => {
      const at = (matrix, row, column) => (matrix * height + row) * width + column;
      const picked = pickColumns(pickRows(weights.get("w"), rows), columns);
      const straight = [0, 1].flatMap((matrix) => rows.flatMap((row) => columns.map((each) => at(matrix, row, each))));
      const turned = [0, 1].flatMap((matrix) => columns.flatMap((each) => rows.map((row) => at(matrix, row, each))));
      assert.deepEqual([...valuesOf(picked)], straight);
      assert.deepEqual([...valuesOf(transpose(picked))], turned);
    });
    fc.assert(property, runs);
  });
});

test("4-bit weights keep every value through repacking and stacking", () => {
  const property = fc.property(bytes(192), bytes(24, { min: 100, max: 126 }), (codes, scales) => {
    const values = (scaleAt) =>
      Float32Array.from(range(384), (at) => FP4[(codes[at >> 1] >> (4 * (at % 2))) & 15] * scaleAt(at));
    const nvfp4 = (outer) => values((at) => E4M3[scales[at >> 4]] * outer);
    const entries = {
      a_packed: entry("U8", [3, 64], codes),
      a_scale: entry("F8_E4M3", [3, 8], scales),
      a_global_scale: entry("F32", [1], Float32Array.of(4)),
      b: entry("U8", [3, 64], codes),
      b_scale: entry("F8_E4M3", [3, 8], scales),
      b_scale_2: entry("F32", [], Float32Array.of(4)),
      c_blocks: entry("U8", [3, 4, 16], codes),
      c_scales: entry("U8", [3, 4], scales.slice(0, 12)),
    };
    withWeights(entries, (weights) => {
      const [a, b, c] = ["a", "b", "c"].map((name) => weights.get(name));
      const mxfp4 = values((at) => 2 ** (scales[at >> 5] - 127));
      assert.deepEqual(valuesOf(c), mxfp4);
      assert.deepEqual([stacked(a, b).type, stacked(a, b).scales], ["NVFP4", [0.25, 4]]);
      assert.deepEqual(valuesOf(stacked(a, b)), Float32Array.of(...nvfp4(0.25), ...nvfp4(4)));
      assert.deepEqual(valuesOf(stacked(a, c)), toBf16([...nvfp4(0.25), ...mxfp4]));
      for (const [shift, type] of [
        [64, "NVFP4"],
        [16, "BF16"],
      ]) {
        const turned = pickColumns(
          b,
          range(128, (at) => (at + shift) % 128),
        );
        assert.equal(turned.type, type);
        assert.deepEqual(
          valuesOf(turned, [0]),
          nvfp4(4)
            .slice(0, 128)
            .map((_, at, row) => row[(at + shift) % 128]),
        );
      }
    });
  });
  fc.assert(property, runs);
});

test("FP8 takes its scale from the right tile, for any tile and stack", () => {
  const extent = fc.integer({ min: 1, max: 9 });
  const property = fc.property(
    extent,
    extent,
    extent,
    extent,
    bytes(162, { max: 126 }),
    (height, width, down, across, all) => {
      const codes = all.slice(0, 2 * height * width);
      const grid = [Math.ceil(height / down), Math.ceil(width / across)];
      const scales = Float32Array.from(range(2 * grid[0] * grid[1]), (tile) => tile + 1);
      const due = [...codes].map((code, at) => {
        const [matrix, row, column] = [Math.floor(at / height / width), Math.floor(at / width) % height, at % width];
        return E4M3[code] * scales[(matrix * grid[0] + Math.floor(row / down)) * grid[1] + Math.floor(column / across)];
      });
      const entries = {
        w: entry("F8_E4M3", [2, height, width], codes),
        w_scale_inv: entry("F32", [2, ...grid], scales),
      };
      withWeights(entries, (weights) => assert.deepEqual(valuesOf(weights.get("w")), toBf16(due)), [down, across]);
    },
  );
  fc.assert(property, runs);
});

test("a GGUF reads back as written, and any cut through it is reported", async () => {
  const path = join(root, "round.gguf");
  const text = fc.string({ unit: "binary" });
  const property = fc.asyncProperty(fc.array(text), text, fc.nat(40), fc.nat(), async (words, word, count, cut) => {
    const tokens = range(count * 400, (at) => words[at % words.length] ?? ""); // Longer than the reader's window.
    const data = Float32Array.from(range(8 * (count + 1)));
    const tensor = (name) => ({
      name,
      type: "F32",
      shape: [count + 1, 8],
      chunks: () => [data.subarray(0, 3), data.subarray(3)],
    });
    await writeGguf(path, { tokens, word, absent: undefined, number: { i32: -count } }, [tensor("a"), tensor("b")]);
    const { metadata, tensors } = readGgufHeader(path);
    const file = readFileSync(path);
    assert.deepEqual(Object.fromEntries(metadata), { word, number: 0 - count });
    assert.deepEqual(readGgufHeader(path, () => true).metadata.get("tokens"), tokens);
    assert.deepEqual(tensors[1].shape, [count + 1, 8]);
    assert.ok(file.subarray(tensors[1].offset).equals(new Uint8Array(data.buffer)));
    writeFileSync(path, file.subarray(0, cut % file.length));
    assert.throws(() => readGgufHeader(path), /is truncated|is not a GGUF file/);
  });
  await fc.assert(property, runs);
});
