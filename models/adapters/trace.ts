// Finds where an architecture's description puts each adapted weight, by running it on stand-ins for the weights.
// An element of a stand-in holds its own index. So what comes out says how rows and columns were picked and moved, and
// the same is then done to the rows of B and the columns of A.

import type { ModelMapping } from "../convert/architectures/architecture.ts";
import { transpose } from "../convert/tensors/rearrange.ts";
import { withScratch } from "../convert/tensors/scratch.ts";
import { columnCount, range, rowCount, rowsPerMatrix, type Tensor } from "../convert/tensors/tensor.ts";
import type { Weights } from "../convert/weights/weights.ts";
import { AdapterFault } from "./faults.ts";
import type { LowRank, Pair } from "./pair.ts";

const TABLE = /(^|\.)(embed_tokens|tok_embeddings|embeddings|wte|lm_head)\.weight$/;
/** The shape of a weight that no adapter changes. The checkpoint's own may be long gone. */
const UNKNOWN = [Number.NaN, Number.NaN];
const ROWS_AT_ONCE = 128;
const UNIT: Tensor = { type: "F32", shape: [1, 1], rows: () => new Uint8Array(4) };

interface StandIn {
  readonly name: string;
  readonly change: LowRank | undefined;
  readonly isTransposed: boolean;
  /** The value of its first element. They differ, or a head would be taken for a copy of the embeddings. */
  readonly first: number;
}

const anyExpert = (name: string): string => name.replace(/(?<=experts\.)\d+/, "");

class Tracer {
  /** The stand-ins that have been read. */
  private readonly read = new Set<StandIn>();
  /** If set, only this column of a stand-in is written, which saves going through every element of the model. */
  private column: number | undefined;
  private buffer = new Uint32Array();
  private readonly known = new Map<string, Tensor>();
  private readonly siblings: ReadonlyMap<string, LowRank>;
  readonly unplaced: Set<string>;

  constructor(
    private readonly modules: ReadonlyMap<string, LowRank>,
    private readonly tableShape: readonly number[],
    private readonly isTransposed: boolean,
  ) {
    this.siblings = new Map(modules.entries().map(([name, change]) => [anyExpert(name), change]));
    this.unplaced = new Set(modules.keys());
  }

  weights(prefix = ""): Weights {
    return {
      get: (name) => this.tensor(prefix + name),
      find: (name) => (this.modules.has(prefix + name) ? this.tensor(prefix + name) : undefined),
      under: (inner) => this.weights(`${prefix}${inner}.`),
    };
  }

  /** The change to one matrix of a converted tensor, if it is made from an adapted weight. */
  follow(tensor: Tensor, matrix: number): LowRank | undefined {
    const [rows, columns] = [rowsPerMatrix(tensor.shape), columnCount(tensor.shape)];
    const wordsOf = (start: number, count: number): Uint32Array => {
      const { buffer, byteOffset, length } = withScratch(() =>
        tensor.rows(range(count, (at) => matrix * rows + start + at)),
      );
      return new Uint32Array(buffer, byteOffset, Math.floor(length / 4));
    };
    // A transposed matrix is kept for the next read, which would then not be seen.
    transpose(UNIT).rows([0]);
    this.read.clear();
    this.column = undefined;
    const top = wordsOf(0, 1).slice();
    const [source] = this.read;
    if (source?.change === undefined) return undefined;
    const { change, first } = source;
    const columnOrder = Array.from(top, (word) => (word - first) % change.columns);
    const bottom = wordsOf(rows - 1, 1).slice();
    this.column = source.isTransposed ? undefined : columnOrder[0];
    const rowOrder: number[] = [];
    for (let start = 0; start < rows; start += ROWS_AT_ONCE) {
      const words = wordsOf(start, Math.min(ROWS_AT_ONCE, rows - start));
      for (let at = 0; at < words.length; at += columns)
        rowOrder.push(Math.floor(((words[at] ?? 0) - first) / change.columns));
    }
    const agrees = (words: Uint32Array, row = -1): boolean =>
      words.length === columns &&
      words.every((word, at) => word === first + row * change.columns + (columnOrder[at] ?? 0));
    const isInside = rowOrder.every((row) => row >= 0 && row < change.rows);
    if (this.read.size > 1 || !isInside || !agrees(top, rowOrder[0]) || !agrees(bottom, rowOrder.at(-1))) {
      throw new AdapterFault(`the engine holds ${source.name} in a form that takes no adapter`);
    }
    this.unplaced.delete(source.name);
    return picked(change, rowOrder, columnOrder);
  }

  private tensor(name: string): Tensor {
    const tensor = this.known.get(name) ?? this.standIn(name);
    this.known.set(name, tensor);
    return tensor;
  }

  private standIn(name: string): Tensor {
    const isTable = TABLE.test(name);
    const isTransposed = this.isTransposed && !isTable;
    const own: StandIn = { name, change: this.modules.get(name), isTransposed, first: this.known.size + 1 };
    const like = own.change ?? this.siblings.get(anyExpert(name));
    const plain = like ? [like.rows, like.columns] : isTable ? this.tableShape : UNKNOWN;
    const shape = isTransposed ? plain.toReversed() : plain;
    const [width, [rowStep, columnStep]] = [shape[1] || 0, isTransposed ? [1, shape[0] ?? 0] : [shape[1] ?? 0, 1]];
    const rows = (indices: readonly number[]): Uint8Array => {
      this.read.add(own);
      const [count, only] = [indices.length * width, this.column];
      if (only !== undefined && this.buffer.length < count) this.buffer = new Uint32Array(count);
      const words = only === undefined ? new Uint32Array(count) : this.buffer;
      const [from, end] = only === undefined ? [0, width] : [only, only + 1];
      for (const [at, row] of indices.entries()) {
        for (let i = from; i < end; i++) words[at * width + i] = own.first + row * rowStep + i * columnStep;
      }
      return new Uint8Array(words.buffer, 0, 4 * count);
    };
    return { type: "F32", shape, rows };
  }
}

function picked(change: LowRank, rows: readonly number[], columns: readonly number[]): LowRank {
  const { rank } = change;
  const [rowOrder, columnOrder] = [Int32Array.from(rows), Int32Array.from(columns)];
  const pick = (from: Float32Array, height: number, width: number, at: (row: number, column: number) => number) => {
    const result = new Float32Array(height * width);
    for (let row = 0; row < height; row++) {
      for (let column = 0; column < width; column++) result[row * width + column] = from[at(row, column)] ?? 0;
    }
    return result;
  };
  return {
    ...change,
    rows: rowOrder.length,
    columns: columnOrder.length,
    a: () => pick(change.a(), rank, columnOrder.length, (r, at) => r * change.columns + (columnOrder[at] ?? 0)),
    b: () => pick(change.b(), rowOrder.length, rank, (at, r) => (rowOrder[at] ?? 0) * rank + r),
  };
}

/** `modules` are by the checkpoint's names, and `tableShape` is the shape of the embeddings. */
export function placeModules(
  model: ModelMapping,
  modules: ReadonlyMap<string, LowRank>,
  tableShape: readonly number[],
  isTransposed: boolean,
): Pair[] {
  for (const [name, { rows, columns }] of modules) {
    if (!TABLE.test(name) || `${[rows, columns]}` === `${tableShape}`) continue;
    throw new AdapterFault(
      `its ${name} is [${rows},${columns}] and the model's is [${tableShape}], as after added tokens`,
    );
  }
  const tracer = new Tracer(modules, tableShape, isTransposed);
  const pairs = Object.entries(model.tensors(tracer.weights())).flatMap(([name, tensor]) => {
    if (tensor === undefined || tensor.shape.length < 2 || tensor.shape.some(Number.isNaN)) return [];
    const changes = range(rowCount(tensor.shape) / rowsPerMatrix(tensor.shape)).map((at) => tracer.follow(tensor, at));
    return changes.some(Boolean) ? [{ name, changes }] : [];
  });
  const [stray] = tracer.unplaced;
  if (stray === undefined) return pairs;
  const advice = "Check that it was trained on this model. If so, merge it into the model, and serve that.";
  throw new AdapterFault(`it changes ${stray}, which is no matrix of this model that takes an adapter`, advice);
}
