// Builds for Arm on an x64 machine, and runs the result under qemu-user.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { buildNative } from "../../ffi/build/native.ts";
import { root } from "../../ffi/build/steps.ts";
import { missingFor } from "../../ffi/build/target.ts";
import { readBuildFlags } from "../../packaging/build-flags.ts";
import { skipUnless } from "../support/needs.ts";

/** PLUMBLINE_ARM=optimised tests the build that a user gets, which takes several times as long to compile. */
const quick = process.env.PLUMBLINE_ARM !== "optimised";
export const buildFlags = ["--target", "linux-arm64", ...(quick ? ["--quick"] : [])];
export const { target } = readBuildFlags(buildFlags);
export const executable = join(root, "dist/plumbline-linux-arm64");
/** Runs any Arm program. */
export const emulator = join(root, "tests/arm/qemu");
export const armLibraries = () => buildNative({ target, cuda: false, fromSource: false });

/** A `skip` option for node:test. The build takes minutes, so the tests do not start it. */
export function needsEmulator() {
  if (!target.cross) return "on Arm, the other tests run all of this directly";
  const isReady = spawnSync(emulator, ["--version"]).status === 0 && missingFor(target).length === 0;
  return skipUnless(
    isReady && existsSync(executable),
    "qemu-user, and `npm run build -- --target linux-arm64 --quick`",
  );
}
