// Runs build tools, and caches each step's output by its inputs.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root: string = fileURLToPath(new URL("../../", import.meta.url));
export const buildFolder: string = join(root, ".build");

export class BuildError extends Error {}

const advice = {
  npm: "install Node.js, which includes it",
  git: "install it, for example with `apt install git`",
  tar: "install it, for example with `apt install tar`",
  xargs: "install it, for example with `apt install findutils`",
  xz: "install it, for example with `apt install xz-utils`",
  "c++": "install a C++ compiler, for example with `apt install g++`",
  ar: "install it, for example with `apt install binutils`",
  "aarch64-linux-gnu-g++": "install the C++ compiler for Arm, for example with `apt install g++-aarch64-linux-gnu`",
  "aarch64-linux-gnu-ar": "install it, for example with `apt install binutils-aarch64-linux-gnu`",
  cargo: "install Rust from https://rustup.rs",
  rustc: "install Rust from https://rustup.rs",
  python3: "install it with pip, for example with `apt install python3-pip`",
  cmake: "install it, for example with `apt install cmake`",
  make: "install it, for example with `apt install make`",
  nvcc: "install the CUDA toolkit and put its bin folder on PATH, or pass --cuda-backend or --cpu-only",
} as const;

export type Tool = keyof typeof advice;

export function hasTool(tool: Tool): boolean {
  return (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, tool)));
}

/** A line for each, so that nobody finds them one failed build at a time. */
export function missingTools(...tools: Tool[]): string[] {
  return [...new Set(tools)].filter((tool) => !hasTool(tool)).map((tool) => `${tool} is missing: ${advice[tool]}.`);
}

export function requireTools(...tools: Tool[]): void {
  const missing = missingTools(...tools);
  if (missing.length > 0) throw new BuildError(missing.join("\n"));
}

/** Runs a tool quietly, and shows its output only if it fails. */
export function run(tool: Tool, args: readonly string[], cwd: string = root): string {
  requireTools(tool);
  const result = spawnSync(tool, args, { cwd, encoding: "utf8", maxBuffer: 1 << 28 });
  if (result.status === 0) return result.stdout;
  throw new BuildError(`${tool} ${args.join(" ")} failed:\n${`${result.stdout}${result.stderr}`.slice(-6000)}`);
}

export function digestOf(inputs: readonly (string | Uint8Array)[]): string {
  const hash = createHash("sha256");
  for (const input of inputs) hash.update(input).update("\0");
  return hash.digest("hex").slice(0, 12);
}

/** A folder that `make` fills once for each set of `inputs`. It appears whole or not at all. */
export function step(name: string, inputs: readonly (string | Uint8Array)[], make: (folder: string) => void): string {
  const folder = join(buildFolder, `${name}-${digestOf(inputs)}`);
  if (existsSync(folder)) return folder;
  console.error(`Preparing ${name}`);
  mkdirSync(buildFolder, { recursive: true });
  const draft = mkdtempSync(`${folder}.`);
  try {
    make(draft);
    if (!existsSync(folder)) renameSync(draft, folder);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}
