import { SetupError } from "../engine/errors.ts";
import type { Reader } from "./values.ts";

interface Described {
  readonly help: string;
  readonly short?: string;
}

/** A switch is on when named, and off as `--no-NAME`. A list takes every word up to the next flag. */
export type Flag = Described &
  (
    | { readonly kind: "switch" }
    | { readonly kind: "value" | "list"; readonly value: string; readonly read: Reader<unknown> }
  );

/** Flags by name, without the dashes. */
export type Flags = Readonly<Record<string, Flag>>;

type ValueOf<F> = F extends { kind: infer Kind; read: Reader<infer T> } ? (Kind extends "list" ? T[] : T) : boolean;
export type Values<F extends Flags> = { -readonly [Name in keyof F]?: ValueOf<F[Name]> };

function isFlag(word: string): boolean {
  return /^--?[a-z]/i.test(word);
}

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
export function suggestion(word: string, names: readonly string[]): string {
  const [nearest] = names.toSorted((a, b) => editDistance(word, a) - editDistance(word, b));
  return nearest !== undefined && editDistance(word, nearest) <= word.length / 2 ? ` Did you mean ${nearest}?` : "";
}

/** Reads a command line as vLLM does: underscores are dashes, `--a=b` is `--a b`, and the last use of a flag wins. */
export function parseFlags<F extends Flags>(
  flags: F,
  words: readonly string[],
): { values: Values<F>; operands: string[] } {
  const spellings = new Map<string, [name: string, flag: Flag]>();
  for (const [name, flag] of Object.entries(flags)) {
    spellings.set(`--${name}`, [name, flag]);
    if (flag.short !== undefined) spellings.set(`-${flag.short}`, [name, flag]);
    if (flag.kind === "switch") spellings.set(`--no-${name}`, [name, flag]);
  }
  const values: Record<string, unknown> = {};
  const operands: string[] = [];
  // A backslash and a space at the end of a pasted line leave a blank word.
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (!isFlag(word.trim())) {
      if (word.trim() !== "") operands.push(word);
      continue;
    }
    const [head = "", inline] = word.trim().split(/=(.*)/s);
    const spelling = head.replaceAll("_", "-");
    const [name, flag] = spellings.get(spelling) ?? [];
    if (name === undefined || flag === undefined) {
      throw new SetupError(`Unknown flag ${head}.${suggestion(spelling, [...spellings.keys()])} See --help.`);
    }
    if (flag.kind === "switch") {
      if (inline !== undefined) throw new SetupError(`--${name} takes no value. Write --${name} or --no-${name}.`);
      values[name] = spelling !== `--no-${name}`;
      continue;
    }
    const texts = inline === undefined ? [] : [inline];
    while (rest[0] !== undefined && !isFlag(rest[0]) && (flag.kind === "list" || texts.length === 0)) {
      texts.push(...rest.splice(0, 1));
    }
    if (texts.length === 0) throw new SetupError(`--${name} needs a value: --${name} ${flag.value}.`);
    try {
      const read = texts.map((text) => flag.read(text));
      values[name] = flag.kind === "list" ? read : read[0];
    } catch (error) {
      throw new SetupError(`--${name} ${(error as Error).message}.`);
    }
  }
  return { values: values as Values<F>, operands };
}

const helpColumn = 38;
const helpWidth = 62;

/** The flags as two columns, for `--help`. */
export function describeFlags(flags: Flags): string {
  const indent = `\n${" ".repeat(helpColumn)}`;
  const lines = Object.entries(flags).map(([name, flag]) => {
    const usage = `  ${flag.short ? `-${flag.short}, ` : ""}--${name}${flag.kind === "switch" ? "" : ` ${flag.value}`}`;
    const wrapped = flag.help.match(new RegExp(`\\S.{0,${helpWidth - 1}}(?=\\s|$)`, "g")) ?? [];
    return (usage.length + 2 > helpColumn ? usage + indent : usage.padEnd(helpColumn)) + wrapped.join(indent);
  });
  return lines.join("\n");
}
