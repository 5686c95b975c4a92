// Checks for disk space, lists folders, and turns file-system errors into advice.

import { existsSync, readdirSync, statfsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { formatBytes } from "./progress.ts";

export interface Need {
  /** Where the bytes will go. It need not exist yet. */
  readonly path: string;
  readonly bytes: number;
  readonly purpose: string;
}

/** The disk refused the work, and the model is not at fault. */
export class DiskError extends SetupError {}

const MOVE_CACHES = "HF_HOME moves the downloads elsewhere, and PLUMBLINE_CACHE the converted models";

export interface Disk {
  /** A folder on it. */
  readonly place: string;
  readonly needs: readonly Need[];
  readonly bytes: number;
  readonly free: number;
  readonly fits: boolean;
}

/** Needs on one disk add up. */
export function disksOf(all: readonly Need[]): Disk[] {
  return [...Map.groupBy(all, ({ path }) => statSync(nearestExisting(path)).dev).values()].map((needs) => {
    const place = nearestExisting((needs[0] as Need).path);
    const { bavail, bsize, blocks } = statfsSync(place);
    const bytes = needs.reduce((sum, need) => sum + need.bytes, 0);
    // Some network file systems report no size at all.
    return { place, needs, bytes, free: bavail * bsize, fits: bytes <= bavail * bsize || blocks === 0 };
  });
}

/** Refuses work that the disks have no room for. */
export function checkRoom(all: readonly Need[]): void {
  for (const { place, needs, free } of disksOf(all).filter(({ fits }) => !fits)) {
    const parts = needs.map((need) => `${formatBytes(need.bytes)} for ${need.purpose}`).join(" and ");
    throw new DiskError(
      `Not enough disk space: ${parts} must fit on the disk of ${place}, which has ${formatBytes(free)} ` +
        `free. Free some space (see \`plumbline list\`). ${MOVE_CACHES}.`,
    );
  }
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

export function isDiskFull(error: unknown): boolean {
  const { code, message } = error as NodeJS.ErrnoException;
  // Deno's positional writes give only the number, in the message.
  return /^(ENOSPC|EDQUOT|EFBIG)$|\(os error (28|122|27)\)/.test(code ?? message);
}

/** Turns a file system's refusal into advice. Any other error is returned as it is. */
export function explainDiskError(error: unknown): unknown {
  const { code = "", message } = error as NodeJS.ErrnoException;
  if (isDiskFull(error)) return new DiskError(`The disk is full (${message}). Free some space. ${MOVE_CACHES}.`);
  if (!["EACCES", "EPERM", "EROFS", "ENOTDIR", "EISDIR", "EEXIST", "ELOOP", "ENOTSUP", "ENAMETOOLONG"].includes(code)) {
    return error;
  }
  return new DiskError(`Cannot use a file (${message}). Check that path and its permissions. ${MOVE_CACHES}.`);
}

/** A shell leaves `~` alone inside quotes, after `--flag=`, and in a service's settings. */
export function expandHome(path: string): string {
  return path.replace(/^~(?=$|\/)/, () => homedir());
}

/** A file's size, following links; undefined if it is not there. */
export function sizeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}

export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder).sort() : [];
}

/** The files and links in a folder and up to `depth` folders down, as relative paths. Hidden ones are left out. */
export function filesUnder(folder: string, depth: number): string[] {
  if (!existsSync(folder)) return [];
  const entries = readdirSync(folder, { withFileTypes: true }).filter(({ name }) => !name.startsWith("."));
  return entries.flatMap((entry) => {
    if (!entry.isDirectory()) return [entry.name];
    return depth > 0 ? filesUnder(join(folder, entry.name), depth - 1).map((file) => `${entry.name}/${file}`) : [];
  });
}
