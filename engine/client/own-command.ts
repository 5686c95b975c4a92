// The arguments with which /proc/self/exe runs this program again.

import { fileURLToPath } from "node:url";
import { embedded } from "../../ffi/embedded.ts";

export function ownCommand(...words: string[]): string[] {
  if (embedded !== undefined) return words;
  const entry = fileURLToPath(new URL("../../server.ts", import.meta.url));
  return [...("deno" in process.versions ? ["run", "--allow-all"] : []), entry, ...words];
}
