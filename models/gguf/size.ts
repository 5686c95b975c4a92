// The size of a GGUF model on disk.

import { statSync } from "node:fs";
import { partsOf } from "./choose.ts";

/** The bytes of a GGUF model on disk, over all of its parts. */
export function ggufBytes(path: string): number {
  return partsOf(path).reduce((sum, part) => sum + statSync(part).size, 0);
}
