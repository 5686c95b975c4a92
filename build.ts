// Builds the native libraries, and compiles them and the source into one executable.

import { join } from "node:path";
import { buildNative } from "./ffi/build/native.ts";
import { BuildError, root } from "./ffi/build/steps.ts";
import { missingFor } from "./ffi/build/target.ts";
import { readBuildFlags, usage } from "./packaging/build-flags.ts";
import { embedLibraries } from "./packaging/embed.ts";
import { packRelease } from "./packaging/release.ts";
import { runtimeFor } from "./packaging/runtime.ts";

async function main(): Promise<void> {
  const build = readBuildFlags(process.argv.slice(2));
  if (build === undefined) return console.log(usage);
  const { target, outfile } = build;
  const missing = missingFor(target, build.tools);
  if (missing.length > 0) throw new BuildError(missing.join("\n"));
  const runtime = runtimeFor(target);
  const libraries = buildNative(build);
  await Bun.build({
    root,
    entrypoints: ["server.ts", "engine/inputs/worker.ts", "models/adapters/worker.ts"].map((entry) =>
      join(root, entry),
    ),
    plugins: [embedLibraries(libraries)],
    format: "esm",
    splitting: true,
    bytecode: true,
    // By default the executable would obey a .env or a bunfig.toml in whatever folder it is started from.
    compile: { ...runtime, outfile, autoloadDotenv: false, autoloadBunfig: false },
  });
  console.error(`Built ${outfile}`);
  if (build.note) console.error(build.note);
  if (build.release) console.error(`Packed ${packRelease(outfile, build)}`);
}

try {
  await main();
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
