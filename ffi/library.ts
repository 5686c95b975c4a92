// Opens the native library once, and turns its strings and errors into JavaScript's.

import { join } from "node:path";
import { bind } from "./bind.ts";
import { NativeError } from "./native-error.ts";
import type { Handle, Library } from "./symbols.ts";
import { libraryFolder } from "./unpack.ts";

let library: Library | undefined;

export function coreFolder(): string {
  const folder = libraryFolder(".");
  if (folder === undefined) throw new NativeError("The native library is not built yet. Run `npm run build`.");
  return folder;
}

/** The native library, opened on first use. */
export function native(): Library {
  if (library !== undefined) return library;
  const path = join(coreFolder(), "libplumbline.so");
  try {
    library = bind(path);
  } catch (error) {
    throw new NativeError(
      `Cannot load ${path}: ${(error as Error).message}. It needs glibc 2.34 and libstdc++, and a folder that is not mounted noexec (set PLUMBLINE_CACHE).`,
    );
  }
  library.pl_init(process.env.PLUMBLINE_LOG === "debug");
  return library;
}

export function cString(text: string): Uint8Array {
  return Buffer.from(`${text}\0`);
}

/** Reads text from a function that fills a buffer and returns the whole length, or -1 for none. */
export function readText(fill: (buffer: Uint8Array, capacity: number) => number): string | undefined {
  const buffer = Buffer.alloc(4096);
  const length = fill(buffer, buffer.length);
  return length < 0 ? undefined : buffer.toString("utf8", 0, length);
}

/** What the native layer last complained of on this thread. */
export function takeComplaint(): string {
  return readText(native().pl_error)?.trim() ?? "";
}

export function failure(what: string): NativeError {
  // libllama repeats a cause at each level on the way up, behind the function's name.
  const cause = takeComplaint()
    .split("\n")[0]
    ?.replace(/^\w+: /, "");
  return new NativeError(cause ? `${what}: ${cause}` : what);
}

export function required(handle: Handle, what: string): Handle {
  if (handle === 0n) throw failure(what);
  return handle;
}
