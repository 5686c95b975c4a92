// Remembers the digests of files that decoded well, in memory that threads share, since agents resend every screenshot.

import { Buffer } from "node:buffer";

const [SETS, WAYS, DIGEST_BYTES] = [2048, 4, 32];

export const knownFilesMemory = (): SharedArrayBuffer => new SharedArrayBuffer(SETS * WAYS * DIGEST_BYTES);

/** It needs no lock: writes that collide leave a digest that no file has, and that file is decoded again. */
export class KnownFiles {
  constructor(private readonly memory = knownFilesMemory()) {}

  has(digest: Buffer): boolean {
    return this.setOf(digest).includes(digest);
  }

  /** The oldest of its set gives way. */
  add(digest: Buffer): void {
    this.setOf(digest).copyWithin(DIGEST_BYTES, 0).set(digest);
  }

  private setOf(digest: Buffer): Buffer {
    const bytes = WAYS * DIGEST_BYTES;
    return Buffer.from(this.memory, (digest.readUInt16LE() % SETS) * bytes, bytes);
  }
}
