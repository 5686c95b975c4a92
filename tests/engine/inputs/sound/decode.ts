// Decodes a file as a request would.

import { statSync } from "node:fs";
import { SoundDecoders } from "../../../../engine/inputs/sound/decoders.ts";
import { samplesOf } from "../../../support/sound.ts";

export const fileAt = (path) => ({ path, size: statSync(path).size });

export async function decode(path) {
  const pieces = [];
  const caller = { client: "", signal: new AbortController().signal };
  await new SoundDecoders(60).decode(fileAt(path), async (piece) => void pieces.push(piece), caller);
  return samplesOf(Buffer.concat(pieces));
}
