// Keeps docs/flags.md and the sample config true to the flag tables.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { readSettings } from "../../../cli/commands/serve.ts";
import { flagGroups } from "../../../cli/commands/serve-help.ts";
import { usageOf } from "../../../cli/flags/parser.ts";
import { refusedFlags } from "../../../cli/flags/refused-flags.ts";
import { ignoredFlags } from "../../../cli/flags/vllm-flags.ts";

const inProject = (path) => new URL(`../../../${path}`, import.meta.url);
const MARK =
  "<!-- The rest is written from the flag tables by: UPDATE_DOCS=1 bun test tests/cli/flags/docs.test.ts -->\n";

function reference() {
  const listed = (names) => names.map((name) => `\`--${name}\``).join(", ");
  const sections = Object.entries(flagGroups).map(([heading, flags]) => {
    const rows = Object.entries(flags).map(([name, flag]) => `| \`${usageOf(name, flag)}\` | ${flag.help} |`);
    return [`## ${heading}\n`, "| Flag | Meaning |", "|---|---|", ...rows].join("\n");
  });
  const byHelp = (flags) => Map.groupBy(Object.keys(flags), (name) => flags[name].help);
  const rows = (flags) =>
    [...byHelp(flags)].filter(([help]) => help).map(([help, names]) => `| ${listed(names)} | ${help} |`);
  return [
    ...sections,
    "## Accepted with a warning\n\nThese have no effect, and the warning says what happens instead.",
    ["| Flags | Here |", "|---|---|", ...rows(ignoredFlags)].join("\n"),
    "These only tune vLLM's own machinery.",
    listed(byHelp(ignoredFlags).get("").sort())
      .replace(/(.{1,118})(?: |$)/g, "$1\n")
      .trim(),
    "## Refused\n\nThese would change results, or who is let in. Each passes at vLLM's default, such as `--nnodes 1`.",
    ["| Flags | Instead |", "|---|---|", ...rows(refusedFlags)].join("\n"),
  ].join("\n\n");
}

test("docs/flags.md is true to the flag tables", () => {
  const page = inProject("docs/flags.md");
  const wanted = `${readFileSync(page, "utf8").split(MARK)[0]}${MARK}\n${reference()}\n`;
  if (process.env.UPDATE_DOCS) writeFileSync(page, wanted);
  assert.equal(readFileSync(page, "utf8"), wanted);
});

test("the sample config is one that serve reads", async () => {
  const { operands, values } = await readSettings(["--config", inProject("deploy/config.yaml").pathname]);
  assert.deepEqual([operands.length, values.port], [1, 8000]);
});
