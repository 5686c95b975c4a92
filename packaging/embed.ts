// Puts the native libraries into the executable, compressed.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { constants, zstdCompressSync } from "node:zlib";
import type { BunPlugin } from "bun";
import { step } from "../ffi/build/steps.ts";
import { SOUND_PROGRAM } from "../ffi/sound.ts";

/** A level that a rebuild can afford. The window spans the back ends' repeated kernels. */
const params = {
  [constants.ZSTD_c_compressionLevel]: 9,
  [constants.ZSTD_c_windowLog]: 27,
  [constants.ZSTD_c_enableLongDistanceMatching]: 1,
  [constants.ZSTD_c_checksumFlag]: 1,
};

/** The path of a compressed copy. Each file has a step of its own, so a rebuild compresses only those that changed. */
function compressed(path: string): string {
  const [bytes, name] = [readFileSync(path), `${basename(path)}.zst`];
  const make = (draft: string): void => writeFileSync(join(draft, name), zstdCompressSync(bytes, { params }));
  return join(step(name, [bytes, JSON.stringify(params)], make), name);
}

/** Replaces ffi/embedded.ts with a module that imports every library and program in `folder` as a file. */
export function embedLibraries(folder: string): BunPlugin {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const paths = names.filter((path) => path.endsWith(".so") || path === SOUND_PROGRAM);
  const imports = paths.map(
    (path, n) => `import f${n} from ${JSON.stringify(compressed(join(folder, path)))} with { type: "file" };`,
  );
  const files = paths.map((path, n) => `${JSON.stringify(path)}: f${n}`);
  const digest = JSON.stringify(basename(folder).replace("lib-", ""));
  const contents = `${imports.join("\n")}\nexport const embedded = { digest: ${digest}, files: { ${files.join(", ")} } };`;
  return {
    name: "embed-libraries",
    setup: (build) => void build.onLoad({ filter: /\/ffi\/embedded\.ts$/ }, () => ({ contents, loader: "js" })),
  };
}
