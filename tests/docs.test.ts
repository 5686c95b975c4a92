// Keeps the troubleshooting page true to the messages in the source.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

const read = (path) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");

test("every message that docs/troubleshooting.md quotes is in the source", () => {
  const source = ["api", "cli", "engine", "ffi", "models"]
    .flatMap((top) => readdirSync(new URL(`../${top}`, import.meta.url), { recursive: true }).map((f) => `${top}/${f}`))
    .filter((path) => path.endsWith(".ts"))
    .map(read)
    .join("");
  const firstCells = read("docs/troubleshooting.md").match(/^\| `.*?` \|/gm);
  const quotes = firstCells.flatMap((cell) => cell.match(/`[^`]+`/g)).map((quote) => quote.slice(1, -1));
  const patternOf = (quote) => new RegExp(quote.split("…").map(RegExp.escape).join(String.raw`\$\{[^}]+\}`));
  assert.ok(quotes.length > 100);
  assert.deepEqual(
    quotes.filter((quote) => !patternOf(quote).test(source)),
    [],
  );
});
