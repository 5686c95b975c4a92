// Takes files from an npm package that is pinned by hash, without installing it.

import { createHash } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Pin } from "./pins.ts";
import { BuildError, run } from "./steps.ts";

/** Unpacks the named files of a pinned package into `folder`, without their paths. */
export function extract(pin: Pin, folder: string, patterns: readonly string[]): void {
  const packed = run("npm", ["pack", "--silent", "--ignore-scripts", `${pin.name}@${pin.version}`], folder);
  const tarball = join(folder, packed.trim());
  const sha512 = createHash("sha512").update(readFileSync(tarball)).digest("base64");
  if (sha512 !== pin.sha512) throw new BuildError(`${pin.name}@${pin.version} does not match its pinned hash.`);
  run("tar", ["xzf", tarball, "--no-same-owner", "--transform=s,.*/,,", "--wildcards", ...patterns], folder);
  rmSync(tarball);
}
