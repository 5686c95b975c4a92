// Decides whether another user could have put a file where it is.

import { realpathSync, type Stats, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { partsOf } from "../../common/control-groups.ts";

const [GROUP_WRITES, ALL_WRITE, STICKY] = [0o020, 0o002, 0o1000];

/** Ubuntu and Fedora give each user a group of the same name, and let it write to all that the user makes. */
export function isPersonalGroup({ uid, gid }: Pick<Stats, "uid" | "gid">, etc = "/etc"): boolean {
  const rowsOf = (file: string): string[][] => partsOf(join(etc, file), "\n").map((line) => line.split(":"));
  const users = rowsOf("passwd");
  const [owner] = users.find((row) => row[2] === `${uid}`) ?? [];
  const [name, , , listed = ""] = rowsOf("group").find((row) => row[2] === `${gid}`) ?? [];
  const members = [
    ...listed.split(",").filter(Boolean),
    ...users.filter((row) => row[3] === `${gid}`).map(([user]) => user),
  ];
  return owner !== undefined && name === owner && members.every((member) => member === owner);
}

function withAncestors(path: string): string[] {
  return path === "/" ? [path] : [path, ...withAncestors(dirname(path))];
}

/**
 * The file, or the folder above it, that others can write to. With `administered`, that means everybody: a toolkit
 * often belongs to an account or a group that installs software.
 */
export function openToOthers(file: string, administered: boolean): string | undefined {
  const [real, folder] = [realpathSync(file), realpathSync(dirname(file))];
  return [...withAncestors(real), ...withAncestors(folder)].find((path) => {
    const stats = statSync(path);
    if (!administered && stats.uid !== 0 && stats.uid !== process.getuid?.()) return true;
    // In a folder such as /tmp, others can add entries, but not replace ours.
    if (stats.mode & STICKY && path !== real && path !== folder) return false;
    if (stats.mode & ALL_WRITE) return true;
    return !administered && (stats.mode & GROUP_WRITES) !== 0 && !isPersonalGroup(stats);
  });
}
