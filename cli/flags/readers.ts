// Turns a flag's text into a checked value: a number, a choice, JSON, a file's content.

import { readFileSync } from "node:fs";
import type { JsonObject } from "../../common/json.ts";
import { expandHome } from "../../models/files/disk.ts";

/** Reads a flag's value. Throws an Error whose message completes "--flag ...". */
export type Reader<T> = (text: string) => T;

export function text(value: string): string {
  if (value.trim() === "") throw new Error("is empty");
  return value.trim();
}

export function path(value: string): string {
  return expandHome(text(value));
}

/** One item, several with commas between, or vLLM's JSON list. */
export function items(value: string): string[] {
  const list = value.trim().replace(/^\[(.*)\]$/s, "$1");
  return list.toLowerCase().match(/[^\s,"']+/g) ?? [];
}

export function oneOf<const T extends string>(...choices: T[]): Reader<T> {
  return (value) => {
    const choice = choices.find((candidate) => candidate === value.trim().toLowerCase());
    if (choice === undefined) throw new Error(`must be one of ${choices.join(", ")}, not ${JSON.stringify(value)}`);
    return choice;
  };
}

/** As in vLLM, `k`, `m`, `g` and `t` are powers of 1000, and their capitals of 1024. NaN if it is no such number. */
export function scaled(value: string): number {
  const [, digits, suffix] = /^(\d+(?:\.\d+)?)([kmgt])?$/i.exec(value.trim().replace(/(?<=\d)_(?=\d)/g, "")) ?? [];
  if (suffix === undefined) return Number(digits);
  const base = suffix === suffix.toLowerCase() ? 1000 : 1024;
  return Math.round(Number(digits) * base ** ("kmgt".indexOf(suffix.toLowerCase()) + 1));
}

export function integer(least: number, most = 2 ** 30): Reader<number> {
  return (value) => {
    const number = scaled(value);
    if (Number.isInteger(number) && number >= least && number <= most) return number;
    throw new Error(`must be a whole number from ${least} to ${most}, not ${JSON.stringify(value)}`);
  };
}

export function decimal(least: number, most: number): Reader<number> {
  return (value) => {
    const number = value.trim() === "" ? Number.NaN : Number(value);
    if (number >= least && number <= most) return number;
    throw new Error(`must be a number from ${least} to ${most}, not ${JSON.stringify(value)}`);
  };
}

export function jsonObject(value: string): JsonObject {
  const example = `'{"key": false}', with single quotes outside and double quotes inside`;
  let parsed: unknown;
  try {
    parsed = JSON.parse(value);
  } catch {
    throw new Error(`is not JSON: ${value}. Write it like ${example}`);
  }
  if (typeof parsed === "object" && parsed !== null && !Array.isArray(parsed)) return parsed as JsonObject;
  throw new Error(`must be a JSON object, like ${example}`);
}

/** The text of the file at a path, without any BOM. */
export function fileText(value: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path(value)));
  } catch (error) {
    throw new Error(`must name a UTF-8 file that can be read: ${(error as Error).message}`);
  }
}
