// SentencePiece's precompiled normaliser, applied as the `tokenizers` library applies it.

/** The library looks a grapheme up whole if it has fewer bytes than this, and otherwise each of its characters. */
const LONG_GRAPHEME = 6;
const PIECE_CHARACTERS = 65_536;

/** What a character does to the edges of graphemes. The rules for Hangul, flags and emoji only make long ones. */
const [PLAIN, EXTENDS, PREPENDS, CONTROL] = [1, 2, 3, 4];
const EXTENDERS = /[\p{Grapheme_Extend}\p{Mc}\p{Emoji_Modifier}\u0e33\u0eb3]|\u200d/u;
/** The spacing marks that Unicode does not join to the character before them. */
const LOOSE_MARKS = [
  /[\u102b-\u102c\u1038\u1062-\u1064\u1067-\u106d\u1083\u1087-\u108c\u108f\u109a-\u109c]/u,
  /[\u1a61\u1a63-\u1a64\uaa7b\uaa7d\u{11720}-\u{11721}]/u,
];
const PREPENDERS = [
  /[\u0600-\u0605\u06dd\u070f\u0890-\u0891\u08e2\u0d4e\u{110bd}\u{110cd}]/u,
  /[\u{111c2}-\u{111c3}\u{113d1}\u{1193f}\u{11941}\u{11a84}-\u{11a89}\u{11d46}\u{11f02}]/u,
];
const CONTROLS = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u2065\ufff0-\ufff8\u{e0000}-\u{e0fff}]/u;

const roles = new Uint8Array(0x110000);

function roleOf(point: number): number {
  const known = roles[point];
  if (known) return known;
  const character = String.fromCodePoint(point);
  const isIn = (sets: readonly RegExp[]): boolean => sets.some((set) => set.test(character));
  let role = CONTROLS.test(character) ? CONTROL : PLAIN;
  if (EXTENDERS.test(character) && !isIn(LOOSE_MARKS)) role = EXTENDS;
  else if (isIn(PREPENDERS)) role = PREPENDS;
  roles[point] = role;
  return role;
}

function joins(before: number, after: number): boolean {
  const [left, right] = [roleOf(before), roleOf(after)];
  if (left === CONTROL || right === CONTROL) return before === 0x0d && after === 0x0a;
  return right === EXTENDS || left === PREPENDS;
}

const byteCount = (point: number): number => (point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4);

/** The map is the length of a double-array trie over UTF-8, that trie, and the replacements, each ended by a zero. */
export class CharacterMap {
  private readonly units: Uint32Array;
  private readonly replacements: Buffer;
  /** By code point, below U+10000. Null stands for no change. */
  private readonly singles = new Array<string | null | undefined>(0x10000);

  constructor(map: Uint8Array) {
    const bytes = Buffer.from(map);
    const end = bytes.length < 4 ? 0 : Math.min(bytes.length, 4 + bytes.readUInt32LE(0));
    this.units = new Uint32Array(Math.max(0, (end >> 2) - 1)).map((_, at) => bytes.readUInt32LE(4 + 4 * at));
    this.replacements = bytes.subarray(end);
  }

  /** The normalised text, in pieces, since it can be many times as long. */
  *apply(text: string): Generator<string> {
    let [result, copied, yielded] = ["", 0, 0];
    /** The start of the grapheme so far, its bytes, and its last character. */
    let [start, bytes, last] = [0, 0, 0];
    const replace = (from: number, to: number, replacement: string | null): void => {
      if (replacement === null) return;
      result += text.slice(copied, from) + replacement;
      copied = to;
    };
    const replaceEach = (to: number): void => {
      while (start < to) {
        const point = text.codePointAt(start) ?? 0;
        const end = start + (point > 0xffff ? 2 : 1);
        replace(start, end, this.single(point));
        start = end;
      }
    };
    const endGrapheme = (end: number): void => {
      const whole = bytes < LONG_GRAPHEME && end - start > 1 ? this.lookUp(text.slice(start, end)) : null;
      if (whole === null) replaceEach(end);
      else replace(start, end, whole);
      start = end;
      bytes = 0;
    };
    for (let at = 0; at < text.length; at += last > 0xffff ? 2 : 1) {
      const point = text.codePointAt(at) ?? 0;
      if (!joins(last, point)) endGrapheme(at);
      else if (bytes >= LONG_GRAPHEME) replaceEach(at);
      bytes += byteCount(point);
      last = point;
      if (start - yielded < PIECE_CHARACTERS) continue;
      yield result + text.slice(copied, start);
      [result, copied, yielded] = ["", start, start];
    }
    endGrapheme(text.length);
    yield result + text.slice(copied);
  }

  private single(point: number): string | null {
    if (point > 0xffff) return this.lookUp(String.fromCodePoint(point));
    if (this.singles[point] === undefined) this.singles[point] = this.lookUp(String.fromCharCode(point));
    return this.singles[point] ?? null;
  }

  /** The replacement of the shortest key that `text` starts with. The library puts it in place of all of `text`. */
  private lookUp(text: string): string | null {
    const { units, replacements } = this;
    const offset = (unit: number): number => (unit >>> 10) << ((unit & 0x200) >> 6);
    let node = offset(units[0] ?? 0);
    for (const byte of Buffer.from(text)) {
      const unit = units[node ^ byte] ?? 0;
      if (byte === 0 || (unit & 0x800000ff) !== byte) return null;
      node ^= byte ^ offset(unit);
      if (!(unit & 0x100)) continue;
      const start = (units[node] ?? 0) & 0x7fffffff;
      return replacements.toString("utf8", start, Math.max(start, replacements.indexOf(0, start)));
    }
    return null;
  }
}
