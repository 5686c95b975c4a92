// Builds the native libraries, and compiles them and the source into one executable.

import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { kernelTargets } from "./ffi/build/cuda-kernels.ts";
import { buildNative } from "./ffi/build/native.ts";
import { BuildError, requireTools, root } from "./ffi/build/steps.ts";
import { embedLibraries } from "./packaging/embed.ts";
import { packRelease } from "./packaging/release.ts";

const usage = `Usage: bun run build.ts [--cpu-only] [--from-source] [--paged-kernels LIST] [--release] [--out FILE]

  --cpu-only            Leave out the CUDA and Vulkan back ends. --no-cuda means the same
  --from-source         Compile llama.cpp for this machine, in place of the prebuilt Linux x64 libraries
  --paged-kernels LIST  Compile the kernels of --paged-attention for these compute capabilities, such as 90, or for all
  --release             Also write an archive with the licences and deploy/, and its checksum, beside the executable
  --out FILE            Where to write the executable (default: dist/plumbline)`;

async function main(): Promise<void> {
  const flag = { type: "boolean", default: false } as const;
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    options: {
      "cpu-only": flag,
      "no-cuda": flag,
      "from-source": flag,
      "paged-kernels": text,
      release: flag,
      help: flag,
      out: text,
    },
  });
  if (values.help) return console.log(usage);
  const fromSource = values["from-source"];
  requireTools("npm", "git", "tar", "xargs", "c++", "cargo", ...(fromSource ? (["cmake"] as const) : []));
  const cuda = !values["cpu-only"] && !values["no-cuda"];
  const wanted = values["paged-kernels"];
  if (wanted !== undefined && !cuda)
    throw new BuildError("--paged-kernels needs the CUDA back end. Leave out --cpu-only.");
  const pagedKernels = wanted === undefined ? undefined : kernelTargets(wanted);
  const libraries = buildNative({ cuda, vulkan: cuda && process.arch === "x64", fromSource, pagedKernels });
  const outfile = resolve(values.out ?? join(root, "dist/plumbline"));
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
    compile: { outfile, autoloadDotenv: false, autoloadBunfig: false },
  });
  console.error(`Built ${outfile}`);
  if (values.release) console.error(`Packed ${packRelease(outfile, cuda, pagedKernels !== undefined)}`);
}

try {
  await main();
} catch (error) {
  const badFlag = (error as NodeJS.ErrnoException).code?.startsWith("ERR_PARSE_ARGS");
  if (!(error instanceof BuildError) && !badFlag) throw error;
  console.error(`${(error as Error).message}${badFlag ? `\n\n${usage}` : ""}`);
  process.exitCode = 1;
}
