// A key file that changes while the server runs.

import assert from "node:assert/strict";
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { readKeyFile } from "../../../cli/flags/key-file.ts";
import { KeySource } from "../../../cli/startup/key-source.ts";
import { admitted, holderOf } from "../../support/keys.ts";
import { scratchFiles } from "../../support/scratch.ts";

const file = scratchFiles();

function sourceOf(path, given = []) {
  const said = [];
  const keys = new KeySource(given, readKeyFile(path), (line) => said.push(line));
  const settle = async () => {
    for (let polls = 0; polls < 3; polls++) await keys.poll();
  };
  return { keys, said, settle };
}

test("a file that is written in place or renamed over replaces its keys, and the flag's stay", async () => {
  const path = file("keys", "sk-1 # alice\n");
  const { keys, said, settle } = sourceOf(path, ["sk-flag"]);
  const all = ["sk-1", "sk-2", "sk-3", "sk-flag"];
  await settle();
  writeFileSync(path, "sk-2 # bob\n");
  await settle();
  assert.deepEqual(admitted(keys, all), ["sk-2", "sk-flag"]);
  renameSync(file("next", "\ufeffsk-3\r\nsk-1\r\n"), path);
  await settle();
  assert.deepEqual(admitted(keys, all), ["sk-1", "sk-3", "sk-flag"]);
  assert.deepEqual(said, [`Read ${path} again. Keys in it: 1`, `Read ${path} again. Keys in it: 2`]);
});

test("Kubernetes' swap of the link to a Secret's folder is followed", async () => {
  const root = dirname(file("anchor", ""));
  const publish = (version, text) => {
    mkdirSync(join(root, version));
    writeFileSync(join(root, version, "secret"), text);
    symlinkSync(version, join(root, "..data_tmp"));
    renameSync(join(root, "..data_tmp"), join(root, "..data"));
  };
  publish("..1", "sk-1");
  symlinkSync("..data/secret", join(root, "secret"));
  const { keys, settle } = sourceOf(join(root, "secret"));
  publish("..2", "sk-2");
  rmSync(join(root, "..1"), { recursive: true });
  await settle();
  assert.deepEqual(admitted(keys, ["sk-1", "sk-2"]), ["sk-2"]);
});

for (const [what, spoil, cause] of [
  ["is emptied", (path) => writeFileSync(path, ""), /holds no key/],
  ["has only comments", (path) => writeFileSync(path, "# sk-secret\n"), /holds no key/],
  ["has a bad line", (path) => writeFileSync(path, "sk-2\nsk-secret\talice\n"), /line 2/],
  ["is saved as UTF-16", (path) => writeFileSync(path, Buffer.from("\ufeffsk-secret", "utf16le")), /UTF-8/],
  ["is removed", rmSync, /ENOENT/],
]) {
  test(`a file that ${what} keeps the old keys, warns once, and works again when it is mended`, async () => {
    const path = file("spoilt", "sk-1");
    const { keys, said, settle } = sourceOf(path);
    spoil(path);
    await settle();
    await settle();
    assert.deepEqual(admitted(keys, ["", "sk-1", "sk-2", "sk-secret"]), ["sk-1"]);
    assert.equal(said.length, 1);
    assert.match(said[0], /^Warning: the keys stay as they were(?!.*sk-secret)/);
    assert.match(said[0], cause);
    writeFileSync(path, "sk-2");
    await settle();
    assert.deepEqual(admitted(keys, ["sk-1", "sk-2"]), ["sk-2"]);
  });
}

test("half a key, in a file that is being written, is never a key", async () => {
  const path = file("slow", "sk-old");
  const { keys } = sourceOf(path);
  for (const text of ["sk-", "sk-ne", "sk-new"]) {
    writeFileSync(path, text);
    await keys.poll();
    assert.deepEqual(admitted(keys, ["sk-", "sk-ne", "sk-old"]), ["sk-old"]);
  }
  await keys.poll();
  assert.ok(holderOf(keys, "sk-new"));
});

test("a key is the same client, and no other key's, however the file is edited", async () => {
  const edits = fc.array(fc.shuffledSubarray(["sk-a", "sk-b", "sk-c", "sk-d"], { minLength: 1 }), { minLength: 2 });
  const property = fc.asyncProperty(edits, async (versions) => {
    const path = file("edited", "sk-first");
    const { keys, settle } = sourceOf(path);
    const pairs = new Set();
    for (const [turn, version] of versions.entries()) {
      writeFileSync(path, version.map((key) => (turn % 2 ? `"${key}" # name ${turn}` : key)).join("\n"));
      await settle();
      for (const key of version) pairs.add(`${key} ${holderOf(keys, key).client}`);
    }
    const clients = new Set([...pairs].map((pair) => pair.slice("sk-a".length)));
    const used = new Set(versions.flat()).size;
    assert.deepEqual([pairs.size, clients.size], [used, used]);
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test("a key's name is its comment, unless that would show a key", async () => {
  const path = file("named", "sk-old");
  const { keys, settle } = sourceOf(path, ["sk-1", "sk-flag"]);
  const lines = ["sk-1 ## Zoë B # since May", "sk-2", "sk-3 # was sk-old", "sk-4 # sk-4", `sk-5 # ${"n".repeat(99)}`];
  writeFileSync(path, lines.join("\n"));
  await settle();
  assert.deepEqual(
    ["sk-1", "sk-2", "sk-3", "sk-4", "sk-5", "sk-flag"].map((key) => holderOf(keys, key).name),
    ["Zoë B", "unnamed", "unnamed", "unnamed", "n".repeat(64), "unnamed"],
  );
});
