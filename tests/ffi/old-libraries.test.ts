// The libraries of other builds are removed, unless a process may need them.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  closeSync,
  copyFileSync,
  mkdirSync,
  openSync,
  readdirSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { processUsing } from "../../ffi/folder-users.ts";
import { retireOthers } from "../../ffi/old-libraries.ts";
import { sandboxTest } from "../support/sandbox.ts";

const [OURS, OLD, RECENT] = ["0123456789ab", "aaaaaaaaaaaa", "bbbbbbbbbbbb"];

/** Makes folders, each so many hours old. */
function cacheWith(root, ages) {
  const parent = join(root, "lib");
  for (const [name, hours] of Object.entries(ages)) {
    mkdirSync(join(parent, name), { recursive: true });
    copyFileSync("/bin/sleep", join(parent, name, "sleep"));
    const time = new Date(Date.now() - hours * 3_600_000);
    utimesSync(join(parent, name), time, time);
  }
  const sweep = () => {
    retireOthers(parent, OURS);
    return readdirSync(parent).sort();
  };
  return { parent, sweep };
}

sandboxTest("old builds and dead drafts go, and all else stays", async ({ root }) => {
  const kept = {
    [OURS]: 99,
    [`${OURS}-cuda`]: 99,
    [RECENT]: 2,
    [`${RECENT}-cuda`]: 99,
    [`${OLD}.Live00`]: 0.1,
    "cuda-13-x64": 99,
    "cuda-13-x64-wheels": 99,
    notes: 99,
  };
  const gone = {
    [OLD]: 25,
    [`${OLD}-cuda`]: 25,
    [`${OLD}-vulkan`]: 25,
    [`${OURS}.Dead00`]: 2,
    [`${OLD}-cuda.Dead00`]: 2,
    "cuda-13-x64.Dead00": 2,
  };
  const { parent, sweep } = cacheWith(root, { ...kept, ...gone });
  writeFileSync(join(parent, "cccccccccccc"), "not a folder");
  assert.deepEqual(sweep(), [...Object.keys(kept), "cccccccccccc"].sort());
  assert.ok(Date.now() - statSync(join(parent, OURS)).mtimeMs < 3_600_000);
});

sandboxTest("a process that maps only a build's core keeps its back ends too, until it ends", async ({ root }) => {
  const { parent, sweep } = cacheWith(root, { [OLD]: 99, [`${OLD}-cuda`]: 99 });
  const child = spawn(join(parent, OLD, "sleep"), ["60"]);
  await once(child, "spawn");
  try {
    assert.deepEqual(sweep(), [OLD, `${OLD}-cuda`]);
    assert.equal(processUsing([join(parent, OLD)]), `${child.pid}`);
  } finally {
    child.kill();
    await once(child, "exit");
  }
  assert.deepEqual(sweep(), []);
});

sandboxTest("so does a user that no map shows, as one in another container", async ({ root }) => {
  const { parent, sweep } = cacheWith(root, { [OLD]: 99 });
  const file = openSync(join(parent, OLD, "sleep"), "r");
  assert.deepEqual([processUsing([join(parent, OLD)]), sweep()], [undefined, [OLD]]);
  closeSync(file);
  assert.deepEqual(sweep(), []);
});
