// Finds out whether any process has a folder's libraries loaded, with no help from that process.

import { closeSync, openSync, readdirSync, readFileSync, statfsSync } from "node:fs";
import { constants } from "node:os";
import { basename, join } from "node:path";
import { bindLoaded } from "./bind.ts";

/** ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. On any other, a user may be on another machine. */
const LOCAL = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630];
const [F_SETSIG, F_SETLEASE, F_WRLCK] = [10, 1024, 1];

let libc: ReturnType<typeof bindLoaded<"fcntl">> | undefined;

/** Linux gives a write lease only on a file that nothing else has open or mapped, in whatever container. */
function canLease(path: string): boolean {
  libc ??= bindLoaded("libc.so.6", { fcntl: ["i32", "i32", "i32"] });
  const file = openSync(path, "r");
  try {
    // Another's open would send the holder SIGIO, which kills. This signal is ignored.
    libc.fcntl(file, F_SETSIG, constants.signals.SIGURG);
    return libc.fcntl(file, F_SETLEASE, F_WRLCK) === 0;
  } finally {
    closeSync(file);
  }
}

function mapsOf(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/maps`, "utf8");
  } catch {
    return "";
  }
}

/** The path from which this process has loaded a library, such as `libcuda.so`, in any version. */
export function loadedPath(name: string): string | undefined {
  const line = mapsOf("self")
    .split("\n")
    .find((each) => each.includes(`/${name}`));
  return line?.slice(line.indexOf("/"));
}

/** A process in sight that maps a file of one of these. It may have the cache at another path, so names are compared. */
export function processUsing(folders: readonly string[]): string | undefined {
  const marks = folders.map((folder) => `/${basename(folder)}/`);
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .find((pid) => {
      const maps = mapsOf(pid);
      return marks.some((mark) => maps.includes(mark));
    });
}

/** A lease misses a mapping made through overlayfs, but only the processes in sight share that. */
export function isCertainlyUnused(folders: readonly string[]): boolean {
  const isFree = (folder: string): boolean =>
    LOCAL.includes(statfsSync(folder).type >>> 0) && readdirSync(folder).every((name) => canLease(join(folder, name)));
  return folders.every(isFree) && processUsing(folders) === undefined;
}
