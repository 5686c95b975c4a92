// Reads the image that a `file:` URL names, if it lies in the folder that the operator allows.

import { constants } from "node:fs";
import { open, realpath } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { checkFileSize, Unavailable } from "./rules.ts";

/** One message for all causes, so that a client cannot learn which paths exist. */
const REFUSED = "The URL names no readable file under the server's --allowed-local-media-path.";

async function read(url: URL, folder: string, hold: (bytes: number) => void): Promise<Uint8Array> {
  const inside = join(await realpath(folder), "/");
  const path = await realpath(fileURLToPath(url));
  if (!path.startsWith(inside)) throw new Unavailable(REFUSED);
  // Opening a pipe would otherwise wait for a writer.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const stats = await file.stat();
    // A folder on the way may have become a link since the check, so ask where the open file really is.
    const opened = await realpath(`/proc/self/fd/${file.fd}`);
    if (!stats.isFile() || !opened.startsWith(inside)) throw new Unavailable(REFUSED);
    checkFileSize(stats.size);
    hold(stats.size);
    const bytes = new Uint8Array(stats.size);
    for (let at = 0; at < bytes.length; ) {
      const { bytesRead } = await file.read(bytes, at, bytes.length - at, at);
      if (bytesRead === 0) return bytes.slice(0, at);
      at += bytesRead;
    }
    return bytes;
  } finally {
    await file.close();
  }
}

export async function readLocalFile(
  url: URL,
  folder: string | undefined,
  hold: (bytes: number) => void,
): Promise<Uint8Array> {
  if (folder === undefined) {
    throw new Unavailable("The server reads no files without --allowed-local-media-path. Send a data: URL.");
  }
  try {
    return await read(url, folder, hold);
  } catch (error) {
    throw error instanceof Unavailable ? error : new Unavailable(REFUSED);
  }
}
