// Suggests the name that a mistyped word was meant to be.

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (const [i, letter] of [...a].entries()) {
    const next = [i + 1];
    for (const [j, other] of [...b].entries()) {
      next.push(Math.min((row[j] ?? 0) + (letter === other ? 0 : 1), (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    row = next;
  }
  return row.at(-1) ?? 0;
}

/** " Did you mean X?", if one of the names is near. */
export function suggestion(word: string, names: readonly string[], mostEdits = word.length / 2): string {
  const distances = names.map((name) => editDistance(word, name));
  const least = Math.min(...distances);
  return least <= mostEdits ? ` Did you mean ${names[distances.indexOf(least)]}?` : "";
}
