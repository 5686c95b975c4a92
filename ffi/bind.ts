// Opens a shared library under Bun or Deno.

import { createRequire } from "node:module";
import { type Library, type Signature, symbols } from "./symbols.ts";

type Table = Record<string, Signature>;

declare const Deno: { dlopen(path: string, table: Table): { symbols: unknown } } | undefined;

/** Uses the running runtime's FFI. The table is already in Deno's form. */
function open(path: string, table: Table): unknown {
  if (typeof Deno !== "undefined") return Deno.dlopen(path, table).symbols;
  const { dlopen } = createRequire(import.meta.url)("bun:ffi") as typeof import("bun:ffi");
  const entries = Object.entries(table).map(([name, { parameters, result }]) => [
    name,
    { args: parameters.map((type) => (type === "buffer" ? "ptr" : type)), returns: result },
  ]);
  return dlopen(path, Object.fromEntries(entries)).symbols;
}

export function bind(path: string): Library {
  return open(path, symbols) as Library;
}

/**
 * Functions that give an `int`, from a system library that the process has loaded already. Bun would look for any
 * other in the working directory too.
 */
export function bindLoaded<Name extends string>(
  library: string,
  functions: Record<Name, readonly ("i32" | "buffer")[]>,
): Record<Name, (...args: (number | ArrayBufferView)[]) => number> {
  const entries = Object.entries<Signature["parameters"]>(functions);
  const table = Object.fromEntries(entries.map(([name, parameters]) => [name, { parameters, result: "i32" as const }]));
  return open(library, table) as Record<Name, () => number>;
}
