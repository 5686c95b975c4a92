// Classifies characters as the normalisers of the `tokenizers` library do, whose Unicode is older than the runtime's.

import RUNS from "./character-runs.json" with { type: "json" };

/** A character's classes are a set of these bits. */
export const Is = {
  /** Normalising may move it past the character before it. */
  combining: 1,
  /** Normalising may change it, move it or join it to another. */
  normalizes: 2,
  bertControl: 4,
  bertSpace: 8,
  bertAccent: 16,
  bertIdeograph: 32,
  bertPunctuation: 64,
} as const satisfies Record<keyof typeof RUNS, number>;

let table: Uint8Array | undefined;

/** tests/oracle/characters.py writes each class as the lengths of the runs outside it and inside it, in turn. */
function classify(): Uint8Array {
  const classes = new Uint8Array(0x110000);
  for (const name of Object.keys(Is) as (keyof typeof Is)[]) {
    let point = 0;
    for (const [index, length] of RUNS[name].join(" ").split(" ").entries()) {
      const end = point + Number(length);
      if (index % 2 === 1) for (; point < end; point++) classes[point] = (classes[point] ?? 0) | Is[name];
      point = end;
    }
  }
  return classes;
}

/** Calls `visit` with the classes of each character, and the offsets at which it starts and ends. */
export function forEachCharacter(text: string, visit: (classes: number, start: number, end: number) => void): void {
  table ??= classify();
  for (let start = 0; start < text.length; ) {
    const point = text.codePointAt(start) ?? 0;
    const end = start + (point > 0xffff ? 2 : 1);
    visit(table[point] ?? 0, start, end);
    start = end;
  }
}

/** The text without the characters that have any of `unwanted` classes. */
export function without(text: string, unwanted: number): string {
  const kept: string[] = [];
  let from = 0;
  forEachCharacter(text, (classes, start, end) => {
    if (!(classes & unwanted)) return;
    if (start > from) kept.push(text.slice(from, start));
    from = end;
  });
  return kept.join("") + text.slice(from);
}
