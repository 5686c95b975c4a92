// Parses a command line against a table of flags, by vLLM's rules, and lays a table out for `--help`.

import { SetupError } from "../../common/setup-error.ts";
import { withDottedValue } from "./dotted-flag.ts";
import type { Reader } from "./readers.ts";

interface Described {
  readonly help: string;
  readonly short?: string;
  /** Set on a flag with a value that `--no-NAME` takes back. */
  readonly clears?: true;
  /** Set on a flag whose value may be JSON, though it need not be. */
  readonly takesJson?: true;
  /** The values that this flag's text gives to other flags, unless those are named too. */
  readonly implies?: (text: string) => Readonly<Record<string, unknown>>;
}

/**
 * A switch is on when named, and off as `--no-NAME`. A list takes every word up to the next flag. A refused flag stops
 * the command, with its help as the advice.
 */
export type Flag = Described &
  (
    | { readonly kind: "switch" | "refused" }
    | { readonly kind: "value" | "list"; readonly value: string; readonly read: Reader<unknown> }
  );

/** Flags by name, without the dashes. */
export type Flags = Readonly<Record<string, Flag>>;

type ValueOf<F> = F extends { kind: infer Kind; read: Reader<infer T> } ? (Kind extends "list" ? T[] : T) : boolean;
export type Values<F extends Flags> = { -readonly [Name in keyof F]?: ValueOf<F[Name]> };

function isFlag(word: string): boolean {
  return /^--?[a-z]/i.test(word.trim());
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
  const distances = names.map((name) => editDistance(word, name));
  const least = Math.min(...distances);
  return least <= word.length / 2 ? ` Did you mean ${names[distances.indexOf(least)]}?` : "";
}

function spellingsOf(flags: Flags): Map<string, [name: string, flag: Flag]> {
  const spellings = new Map<string, [name: string, flag: Flag]>();
  for (const [name, flag] of Object.entries(flags)) {
    spellings.set(`--${name}`, [name, flag]);
    if (flag.short !== undefined) spellings.set(`-${flag.short}`, [name, flag]);
    if (!("read" in flag) || flag.clears) spellings.set(`--no-${name}`, [name, flag]);
  }
  return spellings;
}

function readValue(name: string, flag: Flag & { read: Reader<unknown> }, texts: readonly string[]): unknown {
  try {
    const read = texts.map((text) => flag.read(text));
    return flag.kind === "list" ? read : read[0];
  } catch (error) {
    throw new SetupError(`--${name} ${(error as Error).message}.`);
  }
}

/**
 * Reads a command line as vLLM does: underscores are dashes, `--a=b` is `--a b`, `--a.b c` sets a key in the JSON of
 * `--a`, and the last use of a flag wins.
 */
export function parseFlags<F extends Flags>(
  flags: F,
  words: readonly string[],
): { values: Values<F>; operands: string[] } {
  const spellings = spellingsOf(flags);
  const values: Record<string, unknown> = {};
  const given = new Map<string, { flag: Flag & { read: Reader<unknown> }; texts: string[] }>();
  const operands: string[] = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (!isFlag(word)) {
      // A backslash and a space at the end of a pasted line leave a blank word.
      if (word.trim() !== "") operands.push(word);
      continue;
    }
    const [padded = "", inline] = word.replace(/^\s*-O(\d)\s*$/, "-O=$1").split(/=(.*)/s);
    const head = padded.trim();
    const [typed = "", ...keys] = head.split(".");
    const spelling = typed.replaceAll("_", "-");
    const [name, flag] = spellings.get(spelling) ?? [];
    if (name === undefined || flag === undefined) {
      throw new SetupError(`Unknown flag ${typed}.${suggestion(spelling, [...spellings.keys()])} See --help.`);
    }
    if (keys.length > 0 && !("read" in flag && flag.value === "JSON") && flag.kind !== "refused") {
      throw new SetupError(`--${name} does not take JSON, so ${head} means nothing.`);
    }
    if (!("read" in flag)) {
      const isOn = spelling !== `--no-${name}`;
      if (flag.kind === "refused" && isOn) throw new SetupError(`--${name} is not supported. ${flag.help}.`);
      if (inline !== undefined) throw new SetupError(`--${name} takes no value. Write --${name} or --no-${name}.`);
      values[name] = isOn;
      continue;
    }
    if (spelling === `--no-${name}`) {
      given.delete(name);
      continue;
    }
    const texts = inline === undefined ? [] : [inline];
    while (rest[0] !== undefined && !isFlag(rest[0]) && (flag.kind === "list" || texts.length === 0)) {
      texts.push(...rest.splice(0, 1).filter((text) => texts.length === 0 || text.trim() !== ""));
    }
    if (texts[0] === undefined) throw new SetupError(`--${name} needs a value: --${name} ${flag.value}.`);
    if (keys.length > 0) texts[0] = withDottedValue(given.get(name)?.texts[0], keys, texts[0]);
    given.set(name, { flag, texts });
  }
  for (const [name, { flag, texts }] of given) values[name] = readValue(name, flag, texts);
  for (const { flag, texts } of given.values()) {
    const implied = Object.entries(flag.implies?.(texts[0] ?? "") ?? {});
    for (const [name, value] of implied) if (value !== undefined) values[name] ??= value;
  }
  return { values: values as Values<F>, operands };
}

/** Such as `-q, --quantization TYPE`. */
export function usageOf(name: string, flag: Flag): string {
  return `${flag.short ? `-${flag.short}, ` : ""}--${name}${"value" in flag ? ` ${flag.value}` : ""}`;
}

const helpColumn = 38;
const helpWidth = 62;

/** The flags as two columns, for `--help`. */
export function describeFlags(flags: Flags): string {
  const indent = `\n${" ".repeat(helpColumn)}`;
  const lines = Object.entries(flags).map(([name, flag]) => {
    const usage = `  ${usageOf(name, flag)}`;
    const wrapped = flag.help.match(new RegExp(`\\S.{0,${helpWidth - 1}}(?=\\s|$)`, "g")) ?? [];
    return (usage.length + 2 > helpColumn ? usage + indent : usage.padEnd(helpColumn)) + wrapped.join(indent);
  });
  return lines.join("\n");
}
