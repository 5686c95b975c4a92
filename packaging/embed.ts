// Puts the native libraries into the executable.

import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { BunPlugin } from "bun";
import { SOUND_PROGRAM } from "../ffi/sound.ts";

/** Replaces ffi/embedded.ts with a module that imports every library and program in `folder` as a file. */
export function embedLibraries(folder: string): BunPlugin {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const paths = names.filter((path) => path.endsWith(".so") || path === SOUND_PROGRAM);
  const imports = paths.map(
    (path, n) => `import f${n} from ${JSON.stringify(join(folder, path))} with { type: "file" };`,
  );
  const files = paths.map((path, n) => `${JSON.stringify(path)}: f${n}`);
  const digest = JSON.stringify(basename(folder).replace("lib-", ""));
  const contents = `${imports.join("\n")}\nexport const embedded = { digest: ${digest}, files: { ${files.join(", ")} } };`;
  return {
    name: "embed-libraries",
    setup: (build) => void build.onLoad({ filter: /\/ffi\/embedded\.ts$/ }, () => ({ contents, loader: "js" })),
  };
}
