// Reading a CPU quota from folder trees laid out as control groups are.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { cpuQuota } from "../../../../engine/core/model-loader/cpu-quota.ts";
import { scratchFiles } from "../../../support/scratch.ts";

const file = scratchFiles();
const NONE = Number.POSITIVE_INFINITY;
const v1 = (folder, quota) => ({ [`${folder}/cpu.cfs_quota_us`]: quota, [`${folder}/cpu.cfs_period_us`]: 100_000 });

for (const [name, groups, files, due] of [
  ["no control groups", undefined, {}, NONE],
  ["v2 with no limit", "0::/a", { "a/cpu.max": "max 100000" }, NONE],
  ["v2 with no CPU controller", "0::/a", { "a/memory.max": 1000 }, NONE],
  ["v2 in a container's namespace", "0::/", { "cpu.max": "150000 100000" }, 1.5],
  ["v2 with another period", "0::/a/b", { "a/b/cpu.max": "25000 50000" }, 0.5],
  ["v2 under a tighter parent", "0::/a/b", { "a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000" }, 2],
  ["v2 under a looser parent", "0::/a/b", { "a/cpu.max": "800000 100000", "a/b/cpu.max": "300000 100000" }, 3],
  ["v2 beside a tighter group", "0::/a", { "a/cpu.max": "400000 100000", "b/cpu.max": "100000 100000" }, 4],
  ["v2 with a colon and a space in its name", "0::/a:b c", { "a:b c/cpu.max": "200000 100000" }, 2],
  ["v1 with no limit", "3:cpu,cpuacct:/a", v1("cpu/a", -1), NONE],
  [
    "v1 among other controllers",
    "5:cpuset:/b\n3:cpuacct,cpu:/a\n0::/",
    { ...v1("cpu/a", 250_000), ...v1("cpu/b", 1) },
    2.5,
  ],
  ["v1 in a container that sees the host's path", "3:cpu,cpuacct:/docker/1f", v1("cpu", 200_000), 2],
]) {
  test(`the CPU quota of ${name}`, () => {
    const tree = Object.entries(files).map(([path, text]) => [`sys/fs/cgroup/${path}`, text]);
    for (const [path, text] of groups ? [...tree, ["proc/self/cgroup", groups]] : tree) {
      mkdirSync(dirname(join(file(name), path)), { recursive: true });
      writeFileSync(join(file(name), path), `${text}\n`);
    }
    assert.equal(cpuQuota(file(name)), due);
  });
}
