// Reads flags from vLLM's YAML `--config` file, and from the JSON of `--per-model`.

import { SetupError } from "../../common/setup-error.ts";
import { type Flags, parseFlags, type Values } from "./parser.ts";

function wordsOf(key: string, value: unknown): string[] {
  if (value === null || (Array.isArray(value) && value.length === 0)) return [];
  if (value === true) return [`--${key}`];
  if (value === false) return /^no[-_]/.test(key) ? [] : [`--no-${key}`];
  const spell = (item: unknown): string => (typeof item === "object" ? JSON.stringify(item) : String(item));
  const [first, ...rest] = [value].flat().map(spell);
  return [`--${key}=${first}`, ...rest];
}

/** Reads flags that are written as an object, with their names as its keys. `source` names it in errors. */
export function flagsOfObject<F extends Flags>(flags: F, object: unknown, source: string): Values<F> {
  if (typeof object !== "object" || object === null || Array.isArray(object)) {
    throw new SetupError(`${source} must map flags to values, such as "max-model-len: 8192".`);
  }
  try {
    const words = Object.entries(object).flatMap(([key, value]) => wordsOf(key.replace(/^--/, ""), value));
    const { values, operands } = parseFlags(flags, words);
    if (operands.length > 0) throw new SetupError("A flag that takes one value has a list.");
    return values;
  } catch (error) {
    throw error instanceof SetupError ? new SetupError(`In ${source}: ${error.message}`) : error;
  }
}

/** Reads vLLM's `--config` file. `model` may also be a list, so it comes back apart. */
export async function parseConfig<F extends Flags>(
  flags: F,
  text: string,
): Promise<{ values: Values<F>; models: string[] }> {
  const { parseDocument } = await import("yaml");
  // vLLM reads YAML 1.1, where `yes` is true and a repeated key wins.
  const document = parseDocument(text, { version: "1.1", uniqueKeys: false });
  const [fault] = document.errors;
  // The parser's own message quotes the line, which may hold a key.
  if (fault) throw new SetupError(`--config is not valid YAML: ${fault.code} on line ${fault.linePos?.[0].line}.`);
  const read = (): { model?: unknown } => {
    try {
      return document.toJS() ?? {};
    } catch {
      throw new SetupError("--config is not valid YAML: an alias has no anchor. Quote a value that starts with *.");
    }
  };
  const models = [read().model ?? []].flat().map(String);
  if (models.length > 0) document.delete("model");
  return { values: flagsOfObject(flags, read(), "--config"), models };
}
