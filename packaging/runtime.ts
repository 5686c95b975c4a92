// Finds the copy of Bun that becomes the executable.

import { join } from "node:path";
import { extract } from "../ffi/build/npm-package.ts";
import { armBun } from "../ffi/build/pins.ts";
import { BuildError, step } from "../ffi/build/steps.ts";
import type { Target } from "../ffi/build/target.ts";

/** Options for Bun's `compile`. Left to itself, Bun would download another processor's copy with no check of its hash. */
export function runtimeFor({ cross }: Target): Pick<Bun.CompileBuildOptions, "target" | "executablePath"> {
  if (cross === undefined) return {};
  if (Bun.version !== armBun.version) {
    throw new BuildError(`A build for Arm needs Bun ${armBun.version}, and this is ${Bun.version}. Use npm run build.`);
  }
  const folder = step("bun-arm64", [armBun.sha512], (draft) => extract(armBun, draft, ["*/bin/bun"]));
  return { target: "bun-linux-arm64", executablePath: join(folder, "bun") };
}
