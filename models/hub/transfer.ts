// Fetches one file over HTTP, with resuming and a checksum.

import { createHash, type Hash } from "node:crypto";
import {
  closeSync,
  constants,
  createReadStream,
  existsSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  renameSync,
  rmSync,
  writeSync,
} from "node:fs";
import { SetupError } from "../../common/setup-error.ts";
import { isDiskFull, sizeOf } from "../files/disk.ts";
import type { ProgressBar } from "../files/progress.ts";
import { BadRange, getAt, type HubResponse, Interruption, type Site, withRetries } from "./request.ts";

export interface Transfer {
  readonly site: Site;
  readonly address: string;
  /** As an error should say it. */
  readonly name: string;
  readonly size: number;
  /** A SHA-256, or git's SHA-1 of a blob. */
  readonly checksum: string;
  /** Where it is kept until it is whole. */
  readonly partial: string;
}

/** The file appears at `target` only whole, and with the right checksum. */
export async function fetchFile(
  file: Transfer,
  target: string,
  progress: ProgressBar,
  signal: AbortSignal,
): Promise<void> {
  const { partial } = file;
  const isResumed = existsSync(partial);
  let digest: string;
  try {
    digest = await receive(file, progress, signal);
  } catch (error) {
    if (isDiskFull(error) || sizeOf(partial) === 0) rmSync(partial, { force: true });
    throw error;
  }
  if (digest === file.checksum) return renameSync(partial, target);
  rmSync(partial);
  // The damage may lie in the part that an earlier run left.
  if (isResumed) return fetchFile(file, target, progress, signal);
  throw new SetupError(
    `${file.name} arrived damaged: its checksum is ${digest}, not ${file.checksum}. ` +
      `It was deleted. Run the command again; if that fails too, check your proxy or ${file.site.setting}.`,
  );
}

function startHash({ checksum, size }: Transfer): Hash {
  return checksum.length === 64 ? createHash("sha256") : createHash("sha1").update(`blob ${size}\0`);
}

/** The file from byte `wanted` on, or else from its start, if the server ignores, refuses or mistakes the range. */
async function getFrom(file: Transfer, wanted: number): Promise<{ reply: HubResponse; start: number }> {
  const headers = { "accept-encoding": "identity", ...(wanted > 0 && { range: `bytes=${wanted}-` }) };
  try {
    const reply = await getAt(file.site, file.address, headers);
    // If a part does not say where it starts, the checksum decides.
    const stated = /^bytes[ =]\s*(\d+)-/i.exec(reply.headers.get("content-range") ?? "")?.[1];
    const start = reply.status === 206 ? Number(stated ?? wanted) : 0;
    if (start === wanted || start === 0) return { reply, start };
    reply.close();
    throw new BadRange(`${file.name} came from byte ${start}. Check your proxy or ${file.site.setting}.`);
  } catch (error) {
    if (error instanceof BadRange && wanted > 0) return getFrom(file, 0);
    throw error;
  }
}

/** Completes the partial file, and returns its checksum. */
async function receive(file: Transfer, progress: ProgressBar, signal: AbortSignal): Promise<string> {
  const { partial } = file;
  const output = openSync(partial, constants.O_WRONLY | constants.O_CREAT);
  let hash = startHash(file);
  let length = 0;
  const attempt = async (): Promise<void> => {
    signal.throwIfAborted();
    const { reply, start } = await getFrom(file, length);
    if (start !== length) {
      progress.add(-length);
      ftruncateSync(output);
      [hash, length] = [startHash(file), 0];
    }
    for await (const chunk of reply.body) {
      signal.throwIfAborted();
      for (let at = 0; at < chunk.length; ) at += writeSync(output, chunk, at, chunk.length - at, length + at);
      hash.update(chunk);
      length += chunk.length;
      progress.add(chunk.length);
      if (length > file.size) return;
    }
    if (length < file.size) {
      throw new Interruption(
        `${file.name} was cut off at byte ${length} of ${file.size}. Run the command again: downloads resume.`,
      );
    }
  };
  try {
    for await (const chunk of createReadStream(partial, { highWaterMark: 1 << 20 })) {
      hash.update(chunk);
      length += chunk.length;
    }
    if (length < file.size) await withRetries(attempt, () => length, signal);
    fsyncSync(output);
    return hash.digest("hex");
  } finally {
    closeSync(output);
  }
}
