// The program and the arguments that run this program again.

import { fileURLToPath } from "node:url";
import { embedded } from "../../ffi/embedded.ts";

/** Such as qemu-aarch64. Without binfmt_misc, Linux cannot start another processor's program by itself. */
const emulator = process.env.PLUMBLINE_EMULATOR;

/** The link is to this very program, even after an upgrade has put another at its path. */
export const ownProgram: string = emulator || "/proc/self/exe";

/** The arguments for `ownProgram`. */
export function ownCommand(...words: string[]): string[] {
  const emulated = emulator ? [process.execPath] : [];
  if (embedded !== undefined) return [...emulated, ...words];
  const entry = fileURLToPath(new URL("../../server.ts", import.meta.url));
  return [...emulated, ...("deno" in process.versions ? ["run", "--allow-all"] : []), entry, ...words];
}
