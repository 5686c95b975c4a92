// Keeps requests' files on disk, within a limit that clients share as they do memory. A file ends with its request.

import { temporaryFolder, UnnamedFile } from "../../engine/inputs/sound/unnamed-file.ts";
import type { Admission } from "./admission.ts";
import { ApiError } from "./api-error.ts";
import type { Account, RequestMemory } from "./request-memory.ts";

/** Nothing that the client sent is at fault. */
function diskError(error: NodeJS.ErrnoException): ApiError {
  const isFull = error.code === "ENOSPC" || error.code === "EDQUOT";
  const message = isFull
    ? "The server's disk for temporary files is full. Try again later, or have its operator free space or set TMPDIR."
    : `The server cannot write a temporary file (${error.code}). Have its operator set TMPDIR to a writable folder.`;
  return new ApiError(503, message, { code: isFull ? "disk_full" : "disk_unavailable", cause: error });
}

export class SpooledFile {
  private readonly file: UnnamedFile;
  private readonly account: Account;

  /** `disk` counts the bytes of all such files. */
  constructor(
    private readonly disk: RequestMemory,
    private readonly admission: Admission,
  ) {
    admission.signal.throwIfAborted();
    try {
      this.file = new UnnamedFile(temporaryFolder());
    } catch (error) {
      throw diskError(error as Error);
    }
    const limit = `${Math.round(disk.most / 2 ** 20)} MiB`;
    this.account = disk.open(admission.client, () =>
      admission.turnAway(`the files in it take the server's limit of ${limit} on disk, and this client has most`),
    );
    admission.onLeave(() => this.close());
  }

  get path(): string {
    return this.file.path;
  }

  get size(): number {
    return this.file.size;
  }

  /** A new file for the same request. */
  sibling(): SpooledFile {
    return new SpooledFile(this.disk, this.admission);
  }

  async append(bytes: Uint8Array): Promise<void> {
    this.account.hold(bytes.length);
    this.admission.churn(bytes.length);
    await this.file.append(bytes).catch((error) => {
      this.admission.signal.throwIfAborted();
      throw diskError(error);
    });
  }

  close(): void {
    this.account.close();
    this.file.close();
  }
}
