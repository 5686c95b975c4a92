// Fetches NVIDIA's tools as Python wheels that are pinned by hash, and unpacks them without installing them.

import { chmodSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Wheel } from "./pins.ts";
import { run, step } from "./steps.ts";
import { thisMachine } from "./target.ts";

/** A folder with `cuda`, which is laid out as NVIDIA's toolkit is, and whatever `finish` takes from the rest or adds. */
export function toolkitFrom(
  name: string,
  wheels: readonly Wheel[],
  finish: (folder: string, unpacked: string) => void,
): string {
  const pinned = wheels.map(
    (wheel) => `${wheel.name}==${wheel.version} --hash=sha256:${wheel.sha256[thisMachine.processor]}`,
  );
  return step(name, pinned, (draft) => {
    const requirements = join(draft, "requirements.txt");
    const unpacked = join(draft, "unpacked");
    writeFileSync(requirements, pinned.join("\n"));
    const only = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--requirement", requirements];
    run("python3", ["-m", "pip", "download", "--quiet", "--dest", unpacked, ...only]);
    for (const wheel of readdirSync(unpacked)) run("python3", ["-m", "zipfile", "--extract", wheel, "."], unpacked);
    renameSync(join(unpacked, "nvidia/cu13"), join(draft, "cuda"));
    for (const tools of ["cuda/bin", "cuda/nvvm/bin"]) {
      for (const tool of readdirSync(join(draft, tools))) chmodSync(join(draft, tools, tool), 0o755);
    }
    finish(draft, unpacked);
    rmSync(unpacked, { recursive: true });
  });
}
