// Reorders, stacks and transposes tensors without loading them whole.

import { SetupError } from "../../../common/setup-error.ts";
import { elementCount, TENSOR_TYPES } from "../../gguf/format.ts";
import { asBf16, asQ8, valuesOf } from "./floats.ts";
import { scratch } from "./scratch.ts";
import { chunks, columnCount, isInteger, range, rowBytes, rowCount, rowsPerMatrix, type Tensor } from "./tensor.ts";

/** `order` comes from the config and `extent` from the weights, and the two can disagree. */
function checkFits(order: readonly number[], extent: number): void {
  if (order.some((index) => !Number.isInteger(index) || index >= extent)) {
    throw new SetupError("config.json does not fit the weights: its head or expert sizes run past a tensor's edge.");
  }
}

function checkMatrix({ shape }: Tensor): void {
  if (shape.length < 2) throw new SetupError(`The checkpoint is damaged: a matrix of it has the shape [${shape}].`);
}

/** For a change that breaks a quantised tensor's blocks. Integers are quantised again afterwards, to stay small. */
function unblocked(tensor: Tensor, change: (floats: Tensor) => Tensor): Tensor {
  if (!isInteger(tensor.type)) return change(asBf16(tensor));
  const rows = (indices: readonly number[]): Uint8Array => {
    const { buffer, byteOffset, byteLength } = valuesOf(tensor, indices);
    return new Uint8Array(buffer, byteOffset, byteLength);
  };
  return asQ8(change({ type: "F32", shape: tensor.shape, rows }), "moved");
}

/** Keeps the rows of each matrix that `order` names, in that order. */
export function pickRows(tensor: Tensor, order: readonly number[]): Tensor {
  checkMatrix(tensor);
  const height = rowsPerMatrix(tensor.shape);
  checkFits(order, height);
  const source = (row: number): number =>
    Math.floor(row / order.length) * height + (order[row % order.length] as number);
  return { ...tensor, shape: tensor.shape.with(-2, order.length), rows: (indices) => tensor.rows(indices.map(source)) };
}

/** Keeps the columns that `order` names. A quantised tensor keeps its type as long as its blocks move whole. */
export function pickColumns(tensor: Tensor, order: readonly number[]): Tensor {
  checkFits(order, columnCount(tensor.shape));
  const { weights, bytes } = TENSOR_TYPES[tensor.type];
  const runs: { start: number; length: number }[] = [];
  for (const column of order) {
    const last = runs.at(-1);
    if (last && last.start + last.length === column) last.length++;
    else runs.push({ start: column, length: 1 });
  }
  if (runs.some(({ start, length }) => start % weights || length % weights)) {
    return unblocked(tensor, (floats) => pickColumns(floats, order));
  }
  const shape = tensor.shape.with(-1, order.length);
  const rows = (indices: readonly number[]): Uint8Array => {
    const source = tensor.rows(indices);
    const picked = scratch(indices.length * rowBytes({ type: tensor.type, shape }));
    for (let row = 0, to = 0; row < source.length; row += rowBytes(tensor)) {
      for (const { start, length } of runs) {
        const from = row + (start / weights) * bytes;
        const size = (length / weights) * bytes;
        picked.set(source.subarray(from, from + size), to);
        to += size;
      }
    }
    return picked;
  };
  return { ...tensor, shape, rows };
}

/** Drops the dimensions of extent 1, but for the last. */
export function squeeze(tensor: Tensor): Tensor {
  return { ...tensor, shape: tensor.shape.filter((extent, at, { length }) => extent !== 1 || at === length - 1) };
}

/** The same numbers in another shape, whose rows are the source's or equal parts of them. */
export function reshape(tensor: Tensor, shape: readonly number[]): Tensor {
  // models/adapters/trace.ts runs descriptions on stand-ins, some of whose shapes are not known.
  if (tensor.shape.some(Number.isNaN)) return tensor;
  const parts = columnCount(tensor.shape) / columnCount(shape);
  if (elementCount(shape) !== elementCount(tensor.shape) || !Number.isInteger(parts)) {
    throw new SetupError(`config.json does not fit the weights: a tensor of [${tensor.shape}] should make [${shape}].`);
  }
  const { weights } = TENSOR_TYPES[tensor.type];
  if (weights > 1 && !(isInteger(tensor.type) && columnCount(shape) % weights === 0)) {
    return unblocked(tensor, (floats) => reshape(floats, shape));
  }
  if (parts === 1) return { ...tensor, shape };
  const size = rowBytes({ type: tensor.type, shape });
  const partsOf = (row: number, wanted: readonly number[]): Uint8Array => {
    const source = tensor.rows([row]);
    const pieces = wanted.map((part) => source.subarray(part * size, (part + 1) * size));
    return fill(scratch(wanted.length * size), pieces);
  };
  return { ...tensor, shape, rows: (indices) => byMatrix(indices, parts, partsOf) };
}

/**
 * Makes one tensor of `count` matrices of one shape. If their precisions differ, all become Q8_0 or BF16.
 * The matrices are asked for again when they are read, since a model can have too many to keep.
 */
export function stack(count: number, matrixAt: (index: number) => Tensor): Tensor {
  const matrices = range(count).map(matrixAt);
  const { type, shape, scales } = matrices[0] as Tensor;
  if (matrices.some((matrix) => `${matrix.shape}` !== `${shape}`)) {
    throw new SetupError("The checkpoint is damaged: the experts of one layer differ in shape.");
  }
  if (matrices.some((matrix) => matrix.type !== type)) {
    if (!matrices.some((matrix) => isInteger(matrix.type))) return stack(count, (index) => asBf16(matrixAt(index)));
    return { ...stack(count, (index) => asQ8(matrixAt(index), "mixed")), rounding: "mixed" };
  }
  // A chunk rarely spans two matrices, and opening a quantised one reads its zero points.
  let last: { index: number; matrix: Tensor } | undefined;
  const rowsOf = (index: number, rows: readonly number[]): Uint8Array => {
    if (last?.index !== index) last = { index, matrix: matrixAt(index) };
    return last.matrix.rows(rows);
  };
  return {
    type,
    shape: [count, ...shape],
    scales: scales && matrices.flatMap((matrix) => matrix.scales ?? []),
    rounding: matrices.find((matrix) => matrix.rounding)?.rounding,
    rows: (indices) => byMatrix(indices, rowCount(shape), rowsOf),
  };
}

/** Swaps the last two dimensions. Its rows are the source's columns, so one whole matrix is held at a time. */
export function transpose(tensor: Tensor): Tensor {
  checkMatrix(tensor);
  if (TENSOR_TYPES[tensor.type].weights > 1) return unblocked(tensor, transpose);
  const height = rowsPerMatrix(tensor.shape);
  const width = columnCount(tensor.shape);
  const Elements = tensor.type === "F32" ? Uint32Array : Uint16Array;
  const columnsOf = (matrix: number, columns: readonly number[]): Uint8Array => {
    const source = readMatrix(tensor, matrix);
    const elements = new Elements(source.buffer as ArrayBuffer, source.byteOffset, height * width);
    const bytes = scratch(columns.length * height * Elements.BYTES_PER_ELEMENT);
    const turned = new Elements(bytes.buffer as ArrayBuffer, bytes.byteOffset, columns.length * height);
    for (let row = 0; row < height; row++) {
      for (let at = 0; at < columns.length; at++) {
        turned[at * height + row] = elements[row * width + (columns[at] as number)] as number;
      }
    }
    return bytes;
  };
  const shape = tensor.shape.with(-2, width).with(-1, height);
  return { ...tensor, shape, rows: (indices) => byMatrix(indices, width, columnsOf) };
}

/** One slot for all tensors: a slot for each would keep a matrix of every layer alive. */
let lastRead: { tensor: Tensor; matrix: number; bytes: Uint8Array } | undefined;

function readMatrix(tensor: Tensor, matrix: number): Uint8Array {
  if (lastRead?.tensor !== tensor || lastRead.matrix !== matrix) {
    const height = rowsPerMatrix(tensor.shape);
    const size = height * rowBytes(tensor);
    const bytes = lastRead && lastRead.bytes.length >= size ? lastRead.bytes : new Uint8Array(size);
    lastRead = undefined;
    fill(bytes, chunks(tensor, matrix * height, (matrix + 1) * height));
    lastRead = { tensor, matrix, bytes };
  }
  return lastRead.bytes;
}

/** Serves a request for rows by asking each matrix in turn for its own. */
function byMatrix(
  indices: readonly number[],
  height: number,
  read: (matrix: number, rows: readonly number[]) => Uint8Array,
): Uint8Array {
  const runs: { matrix: number; rows: number[] }[] = [];
  for (const index of indices) {
    const matrix = Math.floor(index / height);
    if (runs.at(-1)?.matrix !== matrix) runs.push({ matrix, rows: [] });
    runs.at(-1)?.rows.push(index % height);
  }
  const parts = runs.map(({ matrix, rows }) => read(matrix, rows));
  return fill(scratch(parts.reduce((sum, { length }) => sum + length, 0)), parts);
}

function fill(target: Uint8Array, parts: Iterable<Uint8Array>): Uint8Array {
  let at = 0;
  for (const part of parts) {
    target.set(part, at);
    at += part.length;
  }
  return target;
}
