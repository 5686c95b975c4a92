// A temporary file with no name, which the kernel removes when it is closed or its process dies.

import { randomUUID } from "node:crypto";
import { close, mkdirSync, openSync, readlinkSync, unlinkSync, write } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { cacheFolder } from "../../../ffi/cache-folder.ts";

/** Not /tmp by default, which is often memory. */
export const temporaryFolder = (): string => process.env.TMPDIR || cacheFolder();

const writeAt = promisify(write);

export class UnnamedFile {
  /** This user's other processes can open it by this path, until it is closed. */
  readonly path: string;
  size = 0;
  private descriptor: number | undefined;
  private writing: Promise<unknown> = Promise.resolve();

  constructor(folder: string) {
    mkdirSync(folder, { recursive: true });
    const name = join(folder, `plumbline-upload-${randomUUID()}`);
    this.descriptor = openSync(name, "wx", 0o600);
    unlinkSync(name);
    this.path = `/proc/${readlinkSync("/proc/self")}/fd/${this.descriptor}`;
  }

  /** One call at a time. */
  async append(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length; ) {
      if (this.descriptor === undefined) throw new Error("The temporary file is closed.");
      const writing = writeAt(this.descriptor, bytes, at, bytes.length - at, this.size);
      this.writing = writing.catch(() => {});
      const { bytesWritten } = await writing;
      at += bytesWritten;
      this.size += bytesWritten;
    }
  }

  /** It waits for a write that is under way, which could otherwise land in the next file to get this descriptor. */
  close(): void {
    const { descriptor } = this;
    this.descriptor = undefined;
    if (descriptor !== undefined) void this.writing.then(() => close(descriptor, () => {}));
  }
}
