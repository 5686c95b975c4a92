// Where unpacked libraries and converted models are kept.

import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Where Plumbline keeps what it can make again: unpacked libraries and converted models. */
export function cacheFolder(): string {
  const { PLUMBLINE_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(PLUMBLINE_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "plumbline"));
}
