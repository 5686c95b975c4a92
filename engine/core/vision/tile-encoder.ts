// Runs a tile through the vision tower in short pieces, between which the engine can step its other sequences.

import type { Pixels, Run, Tower } from "../../../ffi/tower.ts";
import { PatchOrder } from "./patch-order.ts";
import type { TowerSpec } from "./tower-spec.ts";

/** Below this, a piece would mostly read weights and keys. */
const fewestPatches = 32;
/** Bounds the work buffers, and keeps a layer's activations in the processor's cache. */
const mostPatches = { cpu: 512, gpu: 4096 };
/** Pixtral ends each line of tokens but the last with this row. */
const lineBreak = "v.token_embd.img_break";

export class TileEncoder {
  private readonly breakRow: Float32Array | undefined;

  /** `rowWidth` is that of the language model's inputs. */
  constructor(
    private readonly tower: Tower,
    readonly spec: TowerSpec,
    readonly rowWidth: number,
    readonly device: "cpu" | "gpu",
  ) {
    this.breakRow = spec.kind === "pixtral" ? tower.vector(lineBreak, rowWidth) : undefined;
  }

  /** Yields the arithmetic of each piece, and returns the tile's rows. `flops` says how much the next may have. */
  *encode(pixels: Pixels, flops: () => number): Generator<number, Float32Array> {
    const { tower, spec, rowWidth, breakRow } = this;
    const [rows, columns] = [pixels.height, pixels.width].map((side) => Math.floor(side / spec.patch / spec.merge));
    if (!rows || !columns) throw new Error(`A tile of ${pixels.width}x${pixels.height} pixels is too small`);
    const order = new PatchOrder(spec, rows, columns);
    const line = columns + (breakRow ? 1 : 0);
    const out = new Float32Array(((rows - 1) * line + columns) * rowWidth);
    for (let row = 1; breakRow && row < rows; row++) out.set(breakRow, (row * line - 1) * rowWidth);

    const { group, patches } = order;
    const most = mostPatches[this.device];
    // Runs are whole tokens, and of about one length.
    function* pieces(patchFlops: number, work: (run: Run) => void): Generator<number> {
      for (let first = 0; first < patches; ) {
        const longest = Math.min(most, Math.max(fewestPatches, flops() / patchFlops));
        const count = group * Math.ceil((patches - first) / Math.ceil((patches - first) / longest) / group);
        work({ first, count });
        first += count;
        yield count * patchFlops;
      }
    }
    const width = rowWidth / (1 + spec.innerOutputs.length);
    const merging = (part: number, layer?: number): Generator<number> =>
      pieces(2 * spec.width * (group * spec.width + width), (run) => {
        const merged = new Float32Array((run.count / group) * width);
        tower.merge(run, merged, width, layer);
        const tokens = order.tokens.slice(run.first / group, (run.first + run.count) / group);
        for (const [index, [row, column]] of tokens.entries()) {
          out.set(merged.subarray(index * width, (index + 1) * width), (row * line + column) * rowWidth + part * width);
        }
      });

    const projectionFlops = 6 * spec.width ** 2;
    try {
      tower.resize(patches);
      yield* pieces(12 * spec.patch ** 2 * spec.width, (run) =>
        tower.embed(run, order.places(run), pixels, order.taps(run)),
      );
      for (let layer = 0; layer < spec.layers; layer++) {
        yield* pieces(projectionFlops, (run) => tower.project(layer, run, order.places(run)));
        const hasWindows = spec.window !== undefined && (layer + 1) % spec.window.period !== 0;
        const attentionFlops = hasWindows ? 0 : 4 * patches * spec.width;
        yield* pieces(2 * spec.layerWeights - projectionFlops + attentionFlops, (run) =>
          tower.attend(layer, run, hasWindows ? order.windows(run) : undefined),
        );
        if (spec.innerOutputs.includes(layer)) yield* merging(1 + spec.innerOutputs.indexOf(layer), layer);
      }
      yield* merging(0);
      return out;
    } finally {
      tower.resize(0);
    }
  }
}
