// Finds the control groups that limit this process, in either version.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The parts of one of the kernel's files, or none if it is absent. */
export function partsOf(path: string, separator: string): string[] {
  return existsSync(path) ? readFileSync(path, "utf8").trim().split(separator) : [];
}

/**
 * The folders of the process's group and of those above it. A container may see its own group as the root while /proc
 * gives the host's path to it, which the walk up covers too.
 */
export function groupFolders(controller: "cpu" | "memory", root: string): string[] {
  return partsOf(join(root, "proc/self/cgroup"), "\n").flatMap((line) => {
    const [, controllers, path = ""] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    if (controllers === undefined || (controllers !== "" && !controllers.split(",").includes(controller))) return [];
    const names = path.split("/");
    const mount = join(root, "sys/fs/cgroup", controllers === "" ? "" : controller);
    return names.map((_, depth) => join(mount, ...names.slice(0, depth + 1)));
  });
}
