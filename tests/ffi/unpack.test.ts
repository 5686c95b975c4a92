// Libraries are loaded only from a private folder, which is made private again if a volume's mount has opened it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { zstdCompressSync } from "node:zlib";
import { unpack } from "../../ffi/unpack.ts";
import { sandboxTest } from "../support/sandbox.ts";

function unpacker({ root }) {
  writeFileSync(join(root, "source"), zstdCompressSync("ours"));
  const files = { "a.so": join(root, "source"), "cuda/a.so": join(root, "source") };
  return (part = ".") => join(unpack({ digest: "d", files }, part), "a.so");
}

sandboxTest("after fsGroup has opened the cache, the libraries are unpacked afresh", async (box) => {
  const library = unpacker(box);
  const paths = [library(), library("cuda")];
  const { ino } = statSync(paths[0]);
  assert.equal(statSync(library()).ino, ino);
  execFileSync("chmod", ["-R", "ug+rwX", process.env.PLUMBLINE_CACHE]);
  for (const path of paths) writeFileSync(path, "theirs");
  assert.deepEqual([library(), library("cuda")], paths);
  for (const path of paths) assert.deepEqual([readFileSync(path, "utf8"), statSync(path).mode & 0o077], ["ours", 0]);
  const parent = dirname(dirname(paths[0]));
  assert.deepEqual([statSync(parent).mode & 0o777, readdirSync(parent).sort()], [0o700, ["d", "d-cuda"]]);
});

sandboxTest("a library that was removed comes back", async (box) => {
  const library = unpacker(box);
  rmSync(library());
  assert.equal(readFileSync(library(), "utf8"), "ours");
});

sandboxTest(
  "another user's folder is left alone",
  async (box) => {
    const theirs = join(process.env.PLUMBLINE_CACHE, "lib");
    mkdirSync(theirs, { recursive: true });
    chmodSync(theirs, 0o775);
    chownSync(theirs, 10_001, 10_001);
    assert.equal(unpacker(box)(), `${theirs}-0/d/a.so`);
    assert.deepEqual([readdirSync(theirs), statSync(theirs).mode & 0o777], [[], 0o775]);
  },
  { skip: process.getuid() !== 0 && "only root can give a folder away" },
);

sandboxTest("a part is unpacked only when it is asked for, and damage is named", async (box) => {
  const library = unpacker(box);
  const parent = dirname(dirname(library()));
  assert.deepEqual(readdirSync(parent), ["d"]);
  writeFileSync(join(box.root, "source"), "not what was embedded");
  assert.throws(() => library("cuda"), /The executable is damaged/);
  assert.deepEqual(readdirSync(parent), ["d"]);
});
