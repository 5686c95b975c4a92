// JSON that keeps what `JSON.parse` loses: the spelling of `1.0` and of a 64-bit id, and the place of a key like "2".

import type { Json, JsonObject } from "./json.ts";

/** What the text of one array or object said, where its value does not. */
interface Source {
  /** An object's keys, if JavaScript would list them in another order. */
  readonly keys?: readonly string[];
  /** The numbers that JavaScript would print otherwise, by key or index. */
  readonly numbers: Map<string, string>;
}

type Container = object;

/** Kept beside the values, which stay plain JSON for validation. So copy one with `mergeExact`, not with a spread. */
const SOURCES = new WeakMap<Container, Source>();

const isContainer = (value: unknown): value is Container => typeof value === "object" && value !== null;
const { isRawJSON } = JSON as unknown as { isRawJSON(value: unknown): boolean };

/** An object's keys in the order in which they were written. */
export function keysOf(container: Container): readonly string[] {
  return SOURCES.get(container)?.keys ?? Object.keys(container);
}

/** How the number under `key` was written, if that is not how JavaScript prints it. */
export function spellingOf(container: Container, key: string): string | undefined {
  return SOURCES.get(container)?.numbers.get(key);
}

/** The members of an object, or the items of an array, as they were written. */
export function entriesOf(container: JsonObject | readonly Json[]): [key: string, value: Json, spelling?: string][] {
  return keysOf(container).map((key) => [key, Reflect.get(container, key), spellingOf(container, key)]);
}

/** `{ ...a, ...b }`, with the sources of both. */
export function mergeExact(...objects: readonly (JsonObject | undefined)[]): JsonObject {
  const entries = new Map(objects.flatMap((object) => entriesOf(object ?? {})).map(([key, ...rest]) => [key, rest]));
  const merged = Object.fromEntries([...entries].map(([key, [value]]) => [key, value]));
  const numbers = new Map<string, string>();
  for (const [key, [, spelling]] of entries) if (spelling !== undefined) numbers.set(key, spelling);
  SOURCES.set(merged, { keys: [...entries.keys()], numbers });
  return merged;
}

/** `JSON.parse`, with the source kept. Throws a SyntaxError. */
export function parseExact(text: string): Json {
  const value: Json = JSON.parse(text);
  Array.from(keepSource(value, text));
  return value;
}

/** `JSON.stringify`, with numbers and keys as they were written. */
export function stringifyExact(value: unknown): string {
  if (!isContainer(value) || isRawJSON(value)) return JSON.stringify(value) ?? "null";
  const item = (key: string): string => spellingOf(value, key) ?? stringifyExact(Reflect.get(value, key));
  if (Array.isArray(value)) return `[${Object.keys(value).map(item).join()}]`;
  const keys = keysOf(value).filter((key) => Reflect.get(value, key) !== undefined);
  return `{${keys.map((key) => `${JSON.stringify(key)}:${item(key)}`).join()}}`;
}

/** An array or object whose closing bracket has not been reached. */
interface Open {
  /** A repeated key's earlier values are not in the parsed value, so this may be absent or another's. */
  readonly container: Container | undefined;
  /** Absent for an array. */
  readonly keys: string[] | undefined;
  index: number;
  numbers?: Map<string, string>;
}

/** Passed over without being copied, since a prompt can be millions of token ids. */
const PLAIN_INTEGER = /\d{1,15}(?![\d.eE])/y;
const NUMBER = /[\d.eE+-]+/y;
const startsWithDigit = (text: string): boolean => text.charAt(0) >= "0" && text.charAt(0) <= "9";
const keyIn = ({ keys, index }: Open): string => keys?.[index] ?? String(index);

/** A few milliseconds of work. A string is one step, however long. */
const STEPS_PER_SLICE = 32_768;
/** More than a prompt or a schema can hold. Millions would stall the thread that sends them to a worker. */
const MOST_SPELLINGS = 400_000;

/** Walks `text` beside the `root` that was parsed from it, and records the source. Yields between slices of work. */
export function* keepSource(root: unknown, text: string): Generator<void> {
  const stack: Open[] = [];
  let open: Open | undefined;
  let spellings = 0;
  for (let at = 0, steps = 1; at < text.length; at++, steps++) {
    if (steps % STEPS_PER_SLICE === 0) yield;
    const character = text.charAt(at);
    if (character === "{" || character === "[") {
      const value = open ? ownValue(open.container, keyIn(open)) : root;
      if (open) stack.push(open);
      open = { container: isContainer(value) ? value : undefined, keys: character === "{" ? [] : undefined, index: 0 };
    } else if (!open) {
      if (character.trim() !== "") return;
    } else if (character === ",") open.index++;
    else if (character === "}" || character === "]") {
      record(open);
      open = stack.pop();
    } else if (character === '"') {
      const start = at;
      at = closingQuote(text, at);
      if (open.keys?.length !== open.index) continue;
      const key = text.slice(start + 1, at);
      open.keys.push(key.includes("\\") ? JSON.parse(`"${key}"`) : key);
      open.numbers?.delete(keyIn(open));
    } else if (character === "-" || startsWithDigit(character)) {
      PLAIN_INTEGER.lastIndex = at;
      if (PLAIN_INTEGER.test(text)) {
        at = PLAIN_INTEGER.lastIndex - 1;
        continue;
      }
      NUMBER.lastIndex = at;
      const [spelling = character] = NUMBER.exec(text) ?? [];
      at += spelling.length - 1;
      if (spellings >= MOST_SPELLINGS || String(Number(spelling)) === spelling) continue;
      spellings++;
      open.numbers ??= new Map();
      open.numbers.set(keyIn(open), spelling);
    }
  }
}

const ownValue = (container: Container | undefined, key: string): unknown =>
  container && Object.hasOwn(container, key) ? Reflect.get(container, key) : undefined;

function record({ container, keys, numbers }: Open): void {
  if (!container) return;
  const isMoved = keys?.some(startsWithDigit) && Object.keys(container).some((key, index) => key !== keys[index]);
  if (isMoved || numbers)
    SOURCES.set(container, { keys: isMoved ? [...new Set(keys)] : undefined, numbers: numbers ?? new Map() });
  else SOURCES.delete(container);
}

/** The end of the string that starts at `opening`, or of the text if it has none. */
export function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** For another thread. Sent in the same message as their values, these point to the clones. */
export type Sources = readonly (readonly [Container, Source])[];

export function sourcesIn(root: unknown): Sources {
  const sources: [Container, Source][] = [];
  const pending = [root].filter(isContainer);
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (ArrayBuffer.isView(next)) continue;
    const source = SOURCES.get(next);
    if (source) sources.push([next, source]);
    for (const item of Array.isArray(next) ? next : Object.values(next)) if (isContainer(item)) pending.push(item);
  }
  return sources;
}

export function restoreSources(sources: Sources): void {
  for (const [container, source] of sources) SOURCES.set(container, source);
}
