// Runs the wire cases in ../shared, which use the publishers' own chat templates.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { needsPython, needsShared, python, shared } from "../support/needs.ts";
import { ONE_CPU_THREAD, plumblineCommand } from "../support/server.ts";

test("every shared wire case is exact", { skip: needsShared() || needsPython(), timeout: 600_000 }, () => {
  const cases = readdirSync(`${shared}wire/cases`).map((name) => `${shared}wire/cases/${name}`);
  cases.push(`${shared}faults/slips.toml`);
  const program = plumblineCommand().map((word) => JSON.stringify(word));
  const serve = `${program.join(" ")} serve {model} --port {port} --served-model-name puppet ${ONE_CPU_THREAD.join(" ")}`;
  const checker = spawnSync(python, ["-B", `${shared}wire/check.py`, ...cases, "--serve", serve], { encoding: "utf8" });
  console.log(checker.stdout.trim());
  assert.equal(checker.status, 0, checker.stdout + checker.stderr);
});
