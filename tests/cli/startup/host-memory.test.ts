// The memory that control groups leave, and its division between the server and the engines.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { budgetOfFirst, enginesBudget, roomInGroups } from "../../../cli/startup/host-memory.ts";
import { engineBytes } from "../../../engine/protocol/settings.ts";
import { scratchFiles } from "../../support/scratch.ts";

const file = scratchFiles();
const MIB = 2 ** 20;
const v2 = (folder, max, current) => ({ [`${folder}/memory.max`]: max, [`${folder}/memory.current`]: current });

for (const [name, groups, files, due] of [
  ["no limit", "0::/a", v2("a", "max", 5), Number.POSITIVE_INFINITY],
  ["a limit that is partly used", "0::/", v2(".", 1000, 300), 700],
  [
    "cached files",
    "0::/",
    { ...v2(".", 1000, 900), "memory.stat": "file 800\nactive_file 200\ninactive_file 500" },
    800,
  ],
  ["a parent that a sibling fills", "0::/a/b", { ...v2("a", 2000, 1900), ...v2("a/b", 1000, 100) }, 100],
  ["a lower memory.high", "0::/a", { ...v2("a", 1000, 100), "a/memory.high": 500 }, 400],
  [
    "version 1 in a container that sees the host's path",
    "4:memory:/docker/1f\n0::/",
    {
      ...{ "memory/memory.limit_in_bytes": 1000, "memory/memory.usage_in_bytes": 600 },
      "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200",
    },
    600,
  ],
]) {
  test(`the room under ${name}`, () => {
    const tree = Object.entries(files).map(([path, text]) => [`sys/fs/cgroup/${path}`, text]);
    for (const [path, text] of [...tree, ["proc/self/cgroup", groups]]) {
      mkdirSync(dirname(join(file(name), path)), { recursive: true });
      writeFileSync(join(file(name), path), `${text}\n`);
    }
    assert.equal(roomInGroups(file(name)), due);
  });
}

test("the server keeps 720 MiB, with what it has already, or 36% of a small container", () => {
  assert.equal(enginesBudget(2000 * MIB, 48 * MIB), 1328 * MIB);
  assert.equal(enginesBudget(960 * MIB, 40 * MIB), 640 * MIB);
});

test("models never get more than the budget in all, and each gets room for its weights if all can", () => {
  const mebibytes = (most) => fc.integer({ min: 1, max: most }).map((count) => count * MIB);
  const property = fc.property(mebibytes(9000), fc.array(mebibytes(3000), { maxLength: 4 }), (budget, sizes) => {
    const allFit = sizes.reduce((sum, size) => sum + size + engineBytes, 0) <= budget;
    let left = budget;
    for (const [turn, size] of sizes.entries()) {
      const part = budgetOfFirst(left, sizes.slice(turn));
      assert.ok(part > 0 && part <= left + 1 && (!allFit || part + 1 >= size + engineBytes));
      left -= part;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
