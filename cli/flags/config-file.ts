// Reads flags from vLLM's YAML `--config` file, and from the JSON of `--per-model`.

import { SetupError } from "../../common/setup-error.ts";
import { type Flag, type Flags, parseFlags, type Values } from "./parser.ts";
import { lookUp, spellingsOf } from "./spellings.ts";
import { Typed } from "./typed.ts";

type Setting = [key: string, value: unknown];

export interface Config<F extends Flags> {
  readonly values: Values<F>;
  /** `model` may be a list, so it comes apart from the flags. */
  readonly models: string[];
  /** The flags that the file names and gives no value, each with its place, such as `--config, line 3`. */
  readonly blanks: ReadonlyMap<string, string>;
}

export const nameOf = (key: string): string => key.replace(/^--/, "").replaceAll("_", "-");
const plain = (value: unknown): unknown => (value instanceof Typed ? value.value : value);
const isBlank = (value: unknown): boolean => [value].flat().every((item) => plain(item) === null);

/** A key that is cut short, or an alias, under its flag's own name. */
function inFull(flags: Flags, settings: Setting[]): Setting[] {
  const spellings = spellingsOf(flags);
  return settings.map(([key, value]) => {
    const [head = "", ...keys] = key.replace(/^--/, "").split(".");
    const found = lookUp(spellings, `--${head}`);
    if (!found || found.name === nameOf(head)) return [key, value];
    return [[found.isOn ? found.name : `no-${found.name}`, ...keys].join("."), value];
  });
}

function isMapping(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Typed);
}

function settingsOf(object: unknown, source: string): Setting[] {
  if (isMapping(object)) return Object.entries(object);
  throw new SetupError(`${source} must map flags to values, such as "max-model-len: 8192".`);
}

function within<T>(place: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const isPlaced = error instanceof SetupError && error.message.startsWith("In --");
    throw error instanceof SetupError && !isPlaced ? new SetupError(`In ${place}: ${error.message}`) : error;
  }
}

function accepts(flag: Flag | undefined, text: string): boolean {
  try {
    if (flag && "read" in flag) flag.read(text);
    return true;
  } catch {
    return false;
  }
}

/** A value is the text that was typed. YAML's own spellings of a number, such as `32_768`, are a second reading. */
function textOf(name: string, flag: Flag | undefined, item: unknown): string {
  if (plain(item) === null) throw new SetupError(`--${name} has a blank item. Quote one that starts with # or &.`);
  if (item instanceof Typed) {
    return typeof item.value === "number" && !accepts(flag, item.text) ? String(item.value) : item.text;
  }
  if (typeof item !== "object") return String(item);
  const takesText =
    flag !== undefined && "value" in flag && flag.value !== "JSON" && flag.read !== String && !flag.takesJson;
  if (takesText) throw new SetupError(`--${name} takes text, not a mapping. Quote a value that starts with { or [.`);
  return JSON.stringify(item);
}

/** A setting as a command line would have it: on or off for a switch, and otherwise its texts. */
function spell(flags: Flags, [key, value]: Setting): boolean | string[] {
  const name = nameOf(key);
  const flag = Object.hasOwn(flags, name) ? flags[name] : undefined;
  const items = [value].flat();
  // Where a value is left, an unused anchor may be meant. In a secret it is more likely to be the first word.
  const isSecret = name === "api-key" || name === "hf-token";
  if (items.some((item) => item instanceof Typed && item.lostWord && (isSecret || item.text === ""))) {
    throw new SetupError(`--${name} starts with & or !, which YAML takes for its own syntax. Put it in single quotes.`);
  }
  if (isBlank(value)) return [];
  // A dotted key sets a value inside JSON, where text needs its quotes.
  if (name.includes(".") && value instanceof Typed && typeof value.value !== "string") return [JSON.stringify(value)];
  const state = plain(value);
  if (typeof state === "boolean" && !(flag && "read" in flag) && !name.includes(".")) return state;
  if (state === false && flag?.clears) return false;
  if (state === true && flag?.standsAlone) return true;
  return items.map((item) => textOf(name, flag, item));
}

function readSettings<F extends Flags>(flags: F, settings: Setting[], placeOf: (key: string) => string): Values<F> {
  const words: string[] = [];
  const lists: Record<string, unknown> = {};
  for (const [key, value] of settings) {
    within(placeOf(key), () => {
      const [name, bare] = [nameOf(key), key.replace(/^--/, "")];
      const spelled = spell(flags, [key, value]);
      if (spelled === false && name.startsWith("no-")) return;
      const own =
        typeof spelled === "boolean"
          ? [`--${spelled ? "" : "no-"}${bare}`]
          : spelled.map((text) => `--${bare}=${text}`);
      // Each item is read alone, so that one which starts with a dash is not taken for a flag.
      const read = own.map((word) => (name.includes(".") ? undefined : parseFlags(flags, [word]).values[name]));
      if (flags[name]?.kind === "list" && own.length > 0 && spelled !== false) lists[name] = read.flat();
      else if (own.length > 1) throw new SetupError("A flag that takes one value has a list.");
      else words.push(...own);
      if (name.includes(".")) checkDotted(flags, own);
    });
  }
  return { ...within(placeOf(""), () => parseFlags(flags, words).values), ...lists };
}

/** A dotted key is only a part of its flag's value, so its name is checked now and the whole value later. */
function checkDotted(flags: Flags, words: readonly string[]): void {
  const lenient = Object.entries(flags).map(([name, flag]) => [
    name,
    "read" in flag ? { ...flag, read: String } : flag,
  ]);
  parseFlags(Object.fromEntries(lenient), words);
}

/** Reads flags that are written as an object, with their names as its keys. `source` names it in errors. */
export function flagsOfObject<F extends Flags>(flags: F, object: unknown, source: string): Values<F> {
  return readSettings(flags, inFull(flags, settingsOf(object, source)), () => source);
}

/** `per-model` travels as JSON, which would lose what was typed. So its flags are spelled, and checked, first. */
function spellPerModel(flags: Flags, perModel: object, place: string): object {
  const spellModel = (object: unknown): object => {
    const settings = inFull(flags, settingsOf(object, "--per-model")).map(([key, value]): Setting => {
      const [first] = [value].flat();
      const own = first instanceof Typed ? `--config, line ${first.line}` : place;
      if (!key.includes(".")) readSettings(flags, [[key, value]], () => own);
      const spelled = within(own, () => spell(flags, [key, value]));
      return [key, Array.isArray(spelled) && spelled.length === 1 ? spelled[0] : spelled];
    });
    return Object.fromEntries(settings);
  };
  return within(place, () =>
    Object.fromEntries(Object.entries(perModel).map(([model, object]) => [model, spellModel(object)])),
  );
}

export async function parseConfig<F extends Flags>(flags: F, text: string): Promise<Config<F>> {
  const { data, lines } = (await import("./yaml-settings.ts")).parseYaml(text);
  const placeOf = (key: string): string => (lines.has(key) ? `--config, line ${lines.get(key)}` : "--config");
  const all = plain(data) === null ? [] : inFull(flags, settingsOf(data, "--config"));
  const settings = all.flatMap(([key, value]): Setting[] => {
    if (key === "model") return [];
    const isPerModel = nameOf(key) === "per-model" && isMapping(value);
    return [[key, isPerModel ? spellPerModel(flags, value, placeOf(key)) : value]];
  });
  const model = all.find(([key]) => key === "model");
  const models = model && within(placeOf("model"), () => spell(flags, model));
  return {
    values: readSettings(flags, settings, placeOf),
    models: Array.isArray(models) ? models : [],
    blanks: new Map(all.flatMap(([key, value]) => (isBlank(value) ? [[nameOf(key), placeOf(key)]] : []))),
  };
}
