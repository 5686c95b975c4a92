// Reads how many cores' worth of time the process's control groups allow it.

import { join } from "node:path";
import { groupFolders, partsOf } from "../../../common/control-groups.ts";

/** Version 2 has one file, and writes no limit as `max`. Version 1 has two, and writes it as -1. */
function quotaOf(folder: string): number {
  const files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
  const [quota = 0, period = 0] = files.flatMap((file) => partsOf(join(folder, file), " ")).map(Number);
  return quota > 0 && period > 0 ? quota / period : Number.POSITIVE_INFINITY;
}

/** The tightest quota of the process's group and of those above it, or infinity. */
export function cpuQuota(root = "/"): number {
  return Math.min(...groupFolders("cpu", root).map(quotaOf));
}
