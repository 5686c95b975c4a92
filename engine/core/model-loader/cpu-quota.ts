// Reads how many cores' worth of time the process's control groups allow it.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

function partsOf(path: string, separator: string): string[] {
  return existsSync(path) ? readFileSync(path, "utf8").trim().split(separator) : [];
}

/** Version 2 has one file, and writes no limit as `max`. Version 1 has two, and writes it as -1. */
function quotaOf(folder: string): number {
  const files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
  const [quota = 0, period = 0] = files.flatMap((file) => partsOf(join(folder, file), " ")).map(Number);
  return quota > 0 && period > 0 ? quota / period : Number.POSITIVE_INFINITY;
}

/**
 * The tightest quota of the process's group and of those above it, or infinity. A container may see its own group as
 * the root while /proc gives the host's path to it, which the walk up covers too.
 */
export function cpuQuota(root = "/"): number {
  const quotas = partsOf(join(root, "proc/self/cgroup"), "\n").flatMap((line) => {
    const [, controllers, path = ""] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    if (controllers === undefined || (controllers !== "" && !controllers.split(",").includes("cpu"))) return [];
    const names = path.split("/");
    const mount = join(root, "sys/fs/cgroup", controllers === "" ? "" : "cpu");
    return names.map((_, depth) => quotaOf(join(mount, ...names.slice(0, depth + 1))));
  });
  return Math.min(...quotas);
}
