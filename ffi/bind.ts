// Opens the native library under Bun or Deno.

import { createRequire } from "node:module";
import { type Library, type Signature, symbols } from "./symbols.ts";

declare const Deno: { dlopen(path: string, table: Record<string, Signature>): { symbols: unknown } } | undefined;

/** Opens the native library with the running runtime's FFI. The table is already in Deno's form. */
export function bind(path: string): Library {
  if (typeof Deno !== "undefined") return Deno.dlopen(path, symbols).symbols as Library;
  const { dlopen } = createRequire(import.meta.url)("bun:ffi") as typeof import("bun:ffi");
  const table = Object.entries<Signature>(symbols).map(([name, { parameters, result }]) => [
    name,
    { args: parameters.map((type) => (type === "buffer" ? "ptr" : type)), returns: result },
  ]);
  return dlopen(path, Object.fromEntries(table)).symbols as unknown as Library;
}
