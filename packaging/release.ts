// Packs the release archive: the executable, the licences and deploy/.

import { createHash } from "node:crypto";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { NativeOptions } from "../ffi/build/native.ts";
import { root, run } from "../ffi/build/steps.ts";
import { nameOf, thisMachine } from "../ffi/build/target.ts";
import manifest from "../package.json" with { type: "json" };
import { components } from "./licences.ts";

/** Writes an archive and its checksum beside `executable`, and gives the archive's path. */
export function packRelease(executable: string, { target = thisMachine, cuda, pagedKernels }: NativeOptions): string {
  const name = `plumbline-${manifest.version}-${nameOf(target)}${cuda ? "" : "-cpu"}`;
  const archive = join(dirname(executable), `${name}.tar.gz`);
  const contents = [
    { from: executable, to: "plumbline" },
    ...["LICENSE", "THIRD-PARTY-NOTICES.md", "deploy"].map((path) => ({ from: join(root, path), to: path })),
    ...components(pagedKernels !== undefined).flatMap(({ name, files }) =>
      files.map((from) => ({ from, to: join("licenses", name, basename(from)) })),
    ),
  ];
  const stage = mkdtempSync(`${archive}.`);
  try {
    for (const { from, to } of contents) cpSync(from, join(stage, name, to), { recursive: true, dereference: true });
    const neutral = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go=u-w"];
    run("tar", ["czf", archive, ...neutral, name], stage);
  } finally {
    rmSync(stage, { recursive: true });
  }
  const digest = createHash("sha256").update(readFileSync(archive)).digest("hex");
  writeFileSync(`${archive}.sha256`, `${digest}  ${basename(archive)}\n`);
  return archive;
}
