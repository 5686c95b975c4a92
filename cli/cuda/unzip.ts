// Takes files out of a zip archive, as streams. It is only for pinned archives: deflated, with no comment, under 4 GB.

import { createReadStream, createWriteStream } from "node:fs";
import { open } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { createInflateRaw } from "node:zlib";

const [END_RECORD, DIRECTORY_ENTRY, LOCAL_HEADER] = [22, 46, 30];

/** Writes each entry for which `targetOf` gives a path. */
export async function unzip(archive: string, targetOf: (name: string) => string | undefined): Promise<void> {
  await using file = await open(archive);
  const read = async (at: number, length: number): Promise<Buffer> =>
    (await file.read(Buffer.alloc(length), 0, length, at)).buffer;
  const end = await read((await file.stat()).size - END_RECORD, END_RECORD);
  let rest = await read(end.readUInt32LE(16), end.readUInt32LE(12));
  while (rest.length > 0) {
    const [bytes, headerAt, nameEnd] = [
      rest.readUInt32LE(20),
      rest.readUInt32LE(42),
      DIRECTORY_ENTRY + rest.readUInt16LE(28),
    ];
    const target = targetOf(rest.toString("utf8", DIRECTORY_ENTRY, nameEnd));
    rest = rest.subarray(nameEnd + rest.readUInt16LE(30) + rest.readUInt16LE(32));
    if (target === undefined) continue;
    const header = await read(headerAt, LOCAL_HEADER);
    const start = headerAt + LOCAL_HEADER + header.readUInt16LE(26) + header.readUInt16LE(28);
    await pipeline(
      createReadStream(archive, { start, end: start + bytes - 1, highWaterMark: 2 ** 20 }),
      createInflateRaw({ chunkSize: 2 ** 20 }),
      createWriteStream(target, { mode: 0o400, flush: true }),
    );
  }
}
