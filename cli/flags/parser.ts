// Parses a command line against a table of flags, by vLLM's rules, and lays a table out for `--help`.

import { SetupError } from "../../common/setup-error.ts";
import { withDottedValue } from "./dotted-flag.ts";
import type { Flag, Flags, Values } from "./flag.ts";
import type { Reader } from "./readers.ts";
import { isVllms, lookUp, type Spelled, spellingsOf, unknownFlag } from "./spellings.ts";

export { suggestion } from "./suggestion.ts";
export type { Flag, Flags, Values };

function isFlag(word: string): boolean {
  return /^--?[a-z]/i.test(word.trim());
}

function readValue(name: string, flag: Flag & { read: Reader<unknown> }, texts: readonly string[]): unknown {
  try {
    const read = texts.map((text) => flag.read(text));
    return flag.kind === "list" ? read : read[0];
  } catch (error) {
    throw new SetupError(`--${name} ${(error as Error).message}.`);
  }
}

/** A flag of one letter may have its value joined to it, as in `-O3`. `-quantization` is a slip, and not that. */
function separated(word: string, spellings: ReadonlyMap<string, Spelled>): string {
  const [, letter = "", value] = /^\s*(-[a-z])([^=.\s].*?)\s*$/is.exec(word) ?? [];
  const [head = ""] = word.trim().split(/[=.]/);
  const takesValue = spellings.get(letter)?.flag.kind === "value";
  return takesValue && !lookUp(spellings, head) && !lookUp(spellings, `-${head}`) ? `${letter}=${value}` : word;
}

/**
 * Reads a command line as vLLM does: underscores are dashes, `--a=b` is `--a b`, `--a.b c` sets a key in the JSON of
 * `--a`, `None` leaves a flag unset, and the last use of a flag wins.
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
    const [padded = "", inline] = separated(word, spellings).split(/=(.*)/s);
    const head = padded.trim();
    const [typed = "", ...keys] = head.split(".");
    const found = lookUp(spellings, typed);
    if (found === undefined) throw unknownFlag(spellings, typed);
    const { name, flag, isOn } = found;
    if (isOn && keys.length > 0 && !("read" in flag && flag.value === "JSON")) {
      throw new SetupError(`--${name} does not take JSON, so ${head} means nothing.`);
    }
    if (!("read" in flag)) {
      // vLLM has `--help=all`.
      if (inline !== undefined && name !== "help") {
        throw new SetupError(`--${name} takes no value. Write --${name} or --no-${name}.`);
      }
      values[name] = isOn;
      continue;
    }
    const texts = inline === undefined ? [] : [inline];
    while (isOn && rest[0] !== undefined && !isFlag(rest[0]) && (flag.kind === "list" || texts.length === 0)) {
      texts.push(...rest.splice(0, 1).filter((text) => texts.length === 0 || text.trim() !== ""));
    }
    if (keys.length > 0 && texts[0] !== undefined)
      texts[0] = withDottedValue(given.get(name)?.texts[0], keys, texts[0]);
    given.delete(name);
    delete values[name];
    if (!isOn) continue;
    if (texts[0] === "None" && flag.kind === "value" && isVllms(found)) values[name] = undefined;
    else if (texts[0] !== undefined) given.set(name, { flag, texts });
    else if (flag.standsAlone) values[name] = true;
    else throw new SetupError(`--${name} needs a value: --${name} ${flag.value}.`);
  }
  for (const name in values) {
    if (flags[name]?.kind === "refused" && values[name])
      throw new SetupError(`--${name} ${refusal(flags[name].help)}.`);
  }
  for (const [name, { flag, texts }] of given) values[name] = readValue(name, flag, texts);
  for (const [source, { flag }] of given) {
    for (const [name, value] of Object.entries(flag.implies?.(values[source] as never) ?? {})) {
      if (value !== undefined && name in flags) values[name] ??= value;
    }
  }
  return { values: values as Values<F>, operands };
}

/** Completes "--flag ...". */
export function refusal(advice: string): string {
  return `is not supported. ${advice}`;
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
