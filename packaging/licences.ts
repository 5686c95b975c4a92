// Finds the licence files of everything that the executable holds.

import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { cudaToolchain } from "../ffi/build/cuda-kernels.ts";
import { llamaSource } from "../ffi/build/llama-cpp.ts";
import { crateFolder } from "../ffi/build/rust.ts";
import { BuildError, root, run } from "../ffi/build/steps.ts";
import manifest from "../package.json" with { type: "json" };

/** Something that the executable holds, and the files in which its own source states its terms. */
export interface Component {
  readonly name: string;
  readonly files: readonly string[];
}

function fromFolder(name: string, folder: string): Component {
  const files = readdirSync(folder).filter((file) => /^((un)?licen[cs]e|copying|notice)/i.test(file));
  if (files.length === 0) throw new BuildError(`${name} has no licence file in ${folder}. Find its terms.`);
  return { name, files: files.map((file) => join(folder, file)) };
}

function fromFiles(name: string, advice: string, ...files: string[]): Component {
  const missing = files.find((file) => !existsSync(file));
  if (missing) throw new BuildError(`The release needs ${missing} for the licence of ${name}: ${advice}.`);
  return { name, files };
}

/** The crates that are linked in. Macros and build scripts leave no code of their own. */
function crates(): Component[] {
  const cargo = (...words: string[]): string => run("cargo", [...words, "--locked"], join(root, "ffi/rust"));
  const linked = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none").split("\n");
  const { packages } = JSON.parse(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple")) as {
    packages: { name: string; version: string; source: string | null; manifest_path: string }[];
  };
  return packages
    .filter(({ name, version, source }) => source !== null && linked.includes(`${name} v${version}`))
    .map(({ name, manifest_path }) => fromFolder(name, dirname(manifest_path)));
}

export function components(pagedKernels = false): Component[] {
  const modules = join(root, "node_modules");
  const bundled = Object.keys(manifest.dependencies).filter((name) => name !== "bun");
  const rust = join(execFileSync("rustc", ["--print", "sysroot"], { encoding: "utf8" }).trim(), "share/doc/rust");
  return [
    // Bun's packages have no licence file, but its types come with its documentation.
    fromFiles("Bun", "run npm install", join(modules, "bun-types/docs/project/license.mdx")),
    fromFiles("LGPL", "build on Debian or Ubuntu", ...["2", "2.1"].map((n) => `/usr/share/common-licenses/LGPL-${n}`)),
    fromFolder("llama.cpp", llamaSource()),
    // Its terms are the comment at the top of the file.
    fromFiles("llamafile", "check the pins", join(llamaSource(), "ggml/src/ggml-cpu/llamafile/sgemm.cpp")),
    ...(pagedKernels ? [fromFolder("FlashInfer", join(cudaToolchain(), "flashinfer-licenses"))] : []),
    fromFiles("Rust", "install Rust with rustup", join(rust, "COPYRIGHT-library.html")),
    ...crates(),
    fromFolder("libopus", join(crateFolder("opusic-sys"), "opus")),
    ...bundled.map((name) => fromFolder(name, join(modules, name))),
  ];
}
