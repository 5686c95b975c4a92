// Reads JSON that others wrote, such as config.json, with a checked type for each field.

import { existsSync, readFileSync } from "node:fs";
import type { Json, JsonObject } from "../../common/json.ts";
import { isObject } from "../../common/json.ts";
import { SetupError } from "../../common/setup-error.ts";

/** Each getter checks its value's type, and takes null as absent. */
export class JsonFields {
  /** The keys that were looked up, to tell which ones had no effect. */
  readonly asked = new Set<string>();

  constructor(
    readonly json: JsonObject,
    /** Where the object comes from, as an error should say it. */
    readonly origin: string,
  ) {}

  get(key: string): Json | undefined {
    this.asked.add(key);
    return Object.hasOwn(this.json, key) ? (this.json[key] ?? undefined) : undefined;
  }

  number(key: string): number | undefined {
    return this.#typed(key, "a number", (value) => typeof value === "number");
  }

  /** A positive integer, which must be there unless it has a fallback. */
  size(key: string, fallback?: number): number {
    const size = this.number(key) ?? fallback;
    if (size === undefined || !Number.isInteger(size) || size < 1) throw this.fault(key, "a positive integer");
    return size;
  }

  string(key: string): string | undefined {
    return this.#typed(key, "a string", (value) => typeof value === "string");
  }

  flag(key: string): boolean | undefined {
    return this.#typed(key, "true or false", (value) => typeof value === "boolean");
  }

  list(key: string): readonly Json[] | undefined {
    return this.#typed(key, "a list", (value): value is readonly Json[] => Array.isArray(value));
  }

  /** A nested object; an empty one if it is absent. */
  section(key: string): JsonFields {
    return new JsonFields(this.#typed(key, "an object", isObject) ?? {}, `${key} in ${this.origin}`);
  }

  /** The objects in a list. */
  sections(key: string): JsonFields[] {
    return (this.list(key) ?? []).filter(isObject).map((item) => new JsonFields(item, `${key} in ${this.origin}`));
  }

  fault(key: string, expected: string): SetupError {
    const found = this.get(key) === undefined ? "is missing" : `is ${JSON.stringify(this.get(key)).slice(0, 80)}`;
    return new SetupError(`${key} in ${this.origin} ${found}, and must be ${expected}.`);
  }

  #typed<T extends Json>(key: string, expected: string, is: (value: Json) => value is T): T | undefined {
    const value = this.get(key);
    if (value === undefined || is(value)) return value;
    throw this.fault(key, expected);
  }
}

export function readText(path: string): string {
  return new TextDecoder().decode(readFileSync(path));
}

export function parseJsonFields(text: string, origin: string): JsonFields {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw new SetupError(`${origin} is not valid JSON (${(error as Error).message}). Correct it or download it again.`);
  }
  if (!isObject(json)) throw new SetupError(`${origin} must hold a JSON object. Correct it or download it again.`);
  return new JsonFields(json, origin);
}

/** An absent file reads as an empty object. */
export function readJsonFields(path: string): JsonFields {
  return parseJsonFields(existsSync(path) ? readText(path) : "{}", path);
}
