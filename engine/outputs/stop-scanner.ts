// Finds stop strings in text that arrives in pieces.

export interface Scan {
  /** Text that is now known to come before any stop string. */
  readonly text: string;
  readonly stop?: string;
}

/** The stop string that ends first wins. A tail that may begin one is held back. */
export class StopScanner {
  private held = "";
  private readonly longest: number;

  constructor(private readonly stops: readonly string[]) {
    this.longest = Math.max(0, ...stops.map((stop) => stop.length));
  }

  /** A stop string that ends while the scanner is not `armed` is ordinary text. */
  push(piece: string, armed: boolean): Scan {
    if (this.longest === 0) return { text: piece };
    const text = this.held + piece;
    const found = armed ? this.firstToEnd(text) : undefined;
    const safe = found?.start ?? this.possibleStopFrom(text);
    this.held = found ? "" : text.slice(safe);
    return { text: text.slice(0, safe), stop: found?.stop };
  }

  /** Gives up the tail, at the end of the text. */
  release(): string {
    const { held } = this;
    this.held = "";
    return held;
  }

  private firstToEnd(text: string): { start: number; stop: string } | undefined {
    let first: { start: number; end: number; stop: string } | undefined;
    for (const stop of this.stops) {
      const start = text.indexOf(stop, this.held.length - stop.length + 1);
      const end = start + stop.length;
      if (start < 0) continue;
      if (!first || end < first.end || (end === first.end && start < first.start)) first = { start, end, stop };
    }
    return first;
  }

  private possibleStopFrom(text: string): number {
    for (let start = Math.max(0, text.length - this.longest + 1); start < text.length; start++) {
      const tail = text.slice(start);
      if (this.stops.some((stop) => stop.length > tail.length && stop.startsWith(tail))) return start;
    }
    return text.length;
  }
}
