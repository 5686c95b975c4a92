// Reference counts for the KV cache's cells, which libllama does not expose.

/** Counts the slots that hold each cell. Cell numbers are local to this class, and are not libllama's. */
export class CellLedger {
  private readonly holders: Uint16Array;
  private readonly busyHolders: Uint16Array;
  private readonly spare: number[] = [];
  /** The cells that any slot holds, and those that a running sequence holds. */
  used = 0;
  busy = 0;

  constructor(readonly capacity: number) {
    this.holders = new Uint16Array(capacity);
    this.busyHolders = new Uint16Array(capacity);
  }

  /** A new cell, for a running sequence. */
  take(): number {
    if (this.used === this.capacity) throw new Error("The cache has given out more cells than it has");
    const cell = this.spare.pop() ?? this.used;
    this.share(cell);
    return cell;
  }

  /** One more running sequence holds the cell. */
  share(cell: number): void {
    if (add(this.holders, cell, 1) === 1) this.used++;
    if (add(this.busyHolders, cell, 1) === 1) this.busy++;
  }

  /** One of the cell's holders has stopped running. */
  markIdle(cell: number): void {
    if (add(this.busyHolders, cell, -1) === 0) this.busy--;
  }

  /** An idle holder lets the cell go. */
  drop(cell: number): void {
    if (add(this.holders, cell, -1) > 0) return;
    this.used--;
    this.spare.push(cell);
  }

  isBusy(cell: number): boolean {
    return this.busyHolders[cell] !== 0;
  }
}

function add(counts: Uint16Array, cell: number, change: number): number {
  const count = (counts[cell] ?? 0) + change;
  counts[cell] = count;
  return count;
}
