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
import type { Module } from "./peft-modules.ts";

/** What a description must be told of the checkpoint, whose own files may be long gone. */
export interface Layout {
  /** Of the weights whose shapes a description checks. */
  shapeOf(name: string): readonly number[] | undefined;
  /** Whether a weight is stored as [inputs, outputs]. */
  isTransposed(name: string): boolean;
}

/** The shape of any other weight that the adapter leaves alone. */
const UNKNOWN = [Number.NaN, Number.NaN];
const ROWS_AT_ONCE = 128;
const UNIT: Tensor = { type: "F32", shape: [1, 1], rows: () => new Uint8Array(4) };

interface StandIn {
  readonly name: string;
  /** One for each of its matrices, or none. */
  readonly changes: readonly LowRank[];
  readonly isTransposed: boolean;
  /** The value of each matrix's first element. They differ, or a head would be taken for a copy of the embeddings. */
  readonly first: number;
}

const anyExpert = (name: string): string => name.replace(/(?<=experts\.)\d+/, "");

class Tracer {
  /** The stand-ins that have been read, and which matrix of each. */
  private readonly read = new Map<StandIn, number>();
  /** If set, only this column of a stand-in is written, which saves going through every element of the model. */
  private column: number | undefined;
  private buffer = new Uint32Array();
  private readonly known = new Map<string, Tensor>();
  private readonly siblings: ReadonlyMap<string, Module>;
  /** The blocks in which something is adapted, such as `layers.0.mlp`. */
  private readonly blocks: ReadonlySet<string>;
  readonly unplaced: Set<string>;

  constructor(
    private readonly modules: ReadonlyMap<string, Module>,
    private readonly layout: Layout,
  ) {
    this.siblings = new Map(modules.entries().map(([name, module]) => [anyExpert(name), module]));
    this.unplaced = new Set(modules.keys());
    this.blocks = new Set(modules.keys().map((name) => name.split(".").slice(0, -2).join(".")));
  }

  weights(prefix = ""): Weights {
    // A description may tell a block's spelling by looking for one of its weights.
    const exists = (name: string): boolean =>
      this.modules.has(name) ||
      this.modules.has(name.replace(/(?<=\.experts\.)\w+_proj$/, "down_proj")) ||
      this.blocks.has(/^(.+)\.\w+\.weight$/.exec(name)?.[1] ?? name);
    return {
      get: (name) => this.tensor(prefix + name),
      find: (name) => (exists(prefix + name) ? this.tensor(prefix + name) : undefined),
      under: (inner) => this.weights(`${prefix}${inner}.`),
    };
  }

  /** The change to each matrix of a converted tensor. A stack that was stored as one is traced by its last. */
  changesTo(tensor: Tensor): (LowRank | undefined)[] {
    const count = rowCount(tensor.shape) / rowsPerMatrix(tensor.shape);
    const last = this.follow(tensor, count - 1);
    if (last.length > 1) return last;
    return [...range(count - 1).map((matrix) => this.follow(tensor, matrix)[0]), last[0]];
  }

  /** The changes of the weight that one matrix of a converted tensor is made from, rearranged as that matrix is. */
  private follow(tensor: Tensor, matrix: number): LowRank[] {
    const [rows, columns] = [rowsPerMatrix(tensor.shape), columnCount(tensor.shape)];
    const wordsOf = (start: number, count: number): Uint32Array => {
      const indices = range(count, (at) => matrix * rows + start + at);
      const { buffer, byteOffset, length } = withScratch(() => tensor.rows(indices));
      return new Uint32Array(buffer, byteOffset, Math.floor(length / 4));
    };
    // A transposed matrix is kept for the next read, which would then not be seen.
    transpose(UNIT).rows([0]);
    this.read.clear();
    this.column = undefined;
    const top = wordsOf(0, 1).slice();
    const [source] = this.read.keys();
    const [like] = source?.changes ?? [];
    if (source === undefined || like === undefined) return [];
    const { changes, first } = source;
    const columnOrder = Int32Array.from(top, (word) => (word - first) % like.columns);
    const bottom = wordsOf(rows - 1, 1).slice();
    this.column = source.isTransposed ? undefined : columnOrder[0];
    const rowOrder = new Int32Array(rows);
    for (let start = 0; start < rows; start += ROWS_AT_ONCE) {
      const words = wordsOf(start, Math.min(ROWS_AT_ONCE, rows - start));
      for (let at = 0; at * columns < words.length; at++) {
        rowOrder[start + at] = Math.floor(((words[at * columns] ?? 0) - first) / like.columns);
      }
    }
    const agrees = (words: Uint32Array, row = -1): boolean =>
      words.length === columns &&
      words.every((word, at) => word === first + row * like.columns + (columnOrder[at] ?? 0));
    const isMoved = agrees(top, rowOrder[0]) && agrees(bottom, rowOrder.at(-1));
    const isInside = rowOrder.every((row) => row >= 0 && row < like.rows);
    if (this.read.size > 1 || !isMoved || !isInside || (changes.length > 1 && this.read.get(source) !== matrix)) {
      throw new AdapterFault(`the engine holds ${source.name} in a form that takes no adapter`);
    }
    this.unplaced.delete(source.name);
    return changes.map((change) => picked(change, rowOrder, columnOrder));
  }

  private tensor(name: string): Tensor {
    const tensor = this.known.get(name) ?? this.standIn(name);
    this.known.set(name, tensor);
    return tensor;
  }

  private standIn(name: string): Tensor {
    const [module, isTransposed] = [this.modules.get(name), this.layout.isTransposed(name)];
    const own: StandIn = { name, changes: [module ?? []].flat(), isTransposed, first: this.known.size + 1 };
    const [like] = [module ?? this.siblings.get(anyExpert(name)) ?? []].flat();
    const plain = like ? [like.rows, like.columns] : (this.layout.shapeOf(name) ?? UNKNOWN);
    const [height = 0, width = 0] = isTransposed ? plain.toReversed() : plain;
    const [rowStep, columnStep] = isTransposed ? [1, height] : [width, 1];
    const rows = (indices: readonly number[]): Uint8Array => {
      this.read.set(own, Math.floor((indices[0] ?? 0) / height));
      const [count, only] = [indices.length * (width || 0), this.column];
      if (only !== undefined && this.buffer.length < count) this.buffer = new Uint32Array(count);
      const words = only === undefined ? new Uint32Array(count) : this.buffer;
      const [from, end] = only === undefined ? [0, width] : [only, only + 1];
      for (const [at, row] of indices.entries()) {
        const start = own.first + (row % height) * rowStep;
        for (let i = from; i < end; i++) words[at * width + i] = start + i * columnStep;
      }
      return new Uint8Array(words.buffer, 0, 4 * count);
    };
    return { type: "F32", shape: [...(Array.isArray(module) ? [module.length] : []), height, width], rows };
  }
}

function picked(change: LowRank, rows: Int32Array, columns: Int32Array): LowRank {
  const { rank } = change;
  const pick = (from: Float32Array, height: number, width: number, at: (row: number, column: number) => number) => {
    const result = new Float32Array(height * width);
    for (let row = 0; row < height; row++) {
      for (let column = 0; column < width; column++) result[row * width + column] = from[at(row, column)] ?? 0;
    }
    return result;
  };
  return {
    ...change,
    rows: rows.length,
    columns: columns.length,
    a: () => pick(change.a(), rank, columns.length, (r, at) => r * change.columns + (columns[at] ?? 0)),
    b: () => pick(change.b(), rows.length, rank, (at, r) => (rows[at] ?? 0) * rank + r),
  };
}

/** `modules` are by the checkpoint's names. */
export function placeModules(model: ModelMapping, modules: ReadonlyMap<string, Module>, layout: Layout): Pair[] {
  for (const [name, module] of modules) {
    const [own, due] = [[module].flat().map(({ rows, columns }) => [rows, columns])[0], layout.shapeOf(name)];
    if (due === undefined || `${own}` === `${due}`) continue;
    throw new AdapterFault(`its ${name} is [${own}] and the model's is [${due}], as after added tokens`);
  }
  const tracer = new Tracer(modules, layout);
  const pairs = Object.entries(model.tensors(tracer.weights())).flatMap(([name, tensor]) => {
    const changes = tensor === undefined || tensor.shape.some(Number.isNaN) ? [] : tracer.changesTo(tensor);
    return changes.some(Boolean) ? [{ name, changes }] : [];
  });
  const [stray] = tracer.unplaced;
  if (stray === undefined) return pairs;
  const advice = "Check that it was trained on this model. If so, merge it into the model, and serve that.";
  throw new AdapterFault(`it changes ${stray}, which is no matrix of this model that takes an adapter`, advice);
}
