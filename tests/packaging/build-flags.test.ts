// What build.ts makes of its flags on each processor, and what it says is missing.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { armBun } from "../../ffi/build/pins.ts";
import { BuildError, root } from "../../ffi/build/steps.ts";
import { thisMachine } from "../../ffi/build/target.ts";
import { readBuildFlags } from "../../packaging/build-flags.ts";
import { scratchFiles } from "../support/scratch.ts";

const file = scratchFiles();
const on = (processor, flags) => readBuildFlags(flags.split(" ").filter(Boolean), { ...thisMachine, processor });

for (const [machine, flags, due] of [
  ["x64", "", "dist/plumbline: x64 cuda vulkan"],
  ["x64", "--no-cuda", "dist/plumbline: x64"],
  ["x64", "--cpu-only --target linux-x64", "dist/plumbline-linux-x64: x64"],
  ["x64", "--cuda-backend 8.0,90,90", "dist/plumbline: x64 cuda 80-real 90-real vulkan"],
  ["x64", "--target linux-arm64", "dist/plumbline-linux-arm64: arm64 cross note"],
  ["x64", "--target linux-arm64 --cpu-only", "dist/plumbline-linux-arm64: arm64 cross"],
  ["arm64", "", "dist/plumbline: arm64 note"],
  ["arm64", "--target linux-arm64", "dist/plumbline-linux-arm64: arm64 note"],
  ["arm64", "--from-source", "dist/plumbline: arm64 cuda"],
  ["arm64", "--cuda-backend 12.1 --paged-kernels 121", "dist/plumbline: arm64 cuda 121-real"],
]) {
  test(`on ${machine}, "${flags}" builds ${due}`, () => {
    const { outfile, target, cuda, cudaArchitectures = [], vulkan, note } = on(machine, flags);
    const parts = [target.cross && "cross", cuda && "cuda", ...cudaArchitectures, vulkan && "vulkan", note && "note"];
    assert.equal(`${relative(root, outfile)}: ${[target.processor, ...parts.filter(Boolean)].join(" ")}`, due);
  });
}

for (const [machine, flags, message] of [
  ["x64", "--target arm", /--target is "arm", but this machine builds only for linux-x64 and linux-arm64\./],
  ["arm64", "--target linux-x64", /builds only for linux-arm64\./],
  ["x64", "--target linux-arm64 --cuda-backend 121", /--cuda-backend compiles only for this machine/],
  ["x64", "--target linux-arm64 --from-source", /--from-source compiles only for this machine/],
  ["x64", "--no-cuda --paged-kernels 90", /--paged-kernels needs the CUDA back end\. Leave out --no-cuda\./],
  ["arm64", "--paged-kernels 121", /needs --cuda-backend too/],
  ["x64", "--cuda-backend 70", /--cuda-backend is "70", but takes all, or compute capabilities from 75/],
  ["x64", "--paged-kernels sm_90", /--paged-kernels is "sm_90"/],
  ["x64", "--quick --release", /Leave out --quick/],
  ["x64", "--arm", /'--arm'.*Usage:/s],
]) {
  test(`on ${machine}, "${flags}" is refused`, () => {
    assert.throws(
      () => on(machine, flags),
      (error) => error instanceof BuildError && message.test(error.message),
    );
  });
}

test("a cross build names its compiler and Rust's library at once", { skip: process.arch !== "x64" }, () => {
  mkdirSync(file("bin"));
  for (const tool of ["npm", "git", "tar", "xargs", "c++", "cargo"]) symlinkSync("/bin/true", file(`bin/${tool}`));
  writeFileSync(file("bin/rustc"), `#!/bin/sh\necho "${file("absent")}"\n`, { mode: 0o755 });
  const { status, stderr } = spawnSync(join(root, "node_modules/.bin/bun"), ["build.ts", "--target", "linux-arm64"], {
    cwd: root,
    env: { PATH: file("bin") },
    encoding: "utf8",
  });
  assert.match(stderr, /^aarch64-linux-gnu-g\+\+ is missing: .*apt install g\+\+-aarch64-linux-gnu.*\nRust's /);
  assert.match(stderr, /rustup target add aarch64-unknown-linux-gnu`\.\n$/);
  assert.equal(status, 1);
});

test("the lock file has each native package for Arm too, and the same Bun as a cross build takes", () => {
  const { packages } = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8"));
  const { version, integrity } = packages[`node_modules/${armBun.name}`];
  assert.deepEqual([version, integrity], [armBun.version, `sha512-${armBun.sha512}`]);
  const forX64 = Object.keys(packages).filter((name) => /linux-x64(?!.*baseline)/.test(name));
  assert.ok(forX64.length >= 4);
  for (const name of forX64)
    assert.ok(
      ["arm64", "aarch64"].some((arm) => name.replace("x64", arm) in packages),
      name,
    );
});
