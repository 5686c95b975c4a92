// The processors that the executable is built for, and the tools that build for each.

import { existsSync } from "node:fs";
import type { Processor } from "../instruction-sets.ts";
import { BuildError, hasTool, missingTools, run, type Tool } from "./steps.ts";

export interface Target {
  readonly processor: Processor;
  readonly compiler: Tool;
  readonly archiver: Tool;
  /** Rust's name for it, if it is not this machine. */
  readonly cross?: string;
  /** Leaves all but the vector kernels unoptimised. */
  readonly quick?: boolean;
}

export const thisMachine: Target = { processor: process.arch as Processor, compiler: "c++", archiver: "ar" };

const armFromX64: Target = {
  processor: "arm64",
  compiler: "aarch64-linux-gnu-g++",
  archiver: "aarch64-linux-gnu-ar",
  cross: "aarch64-unknown-linux-gnu",
};

export const nameOf = ({ processor }: Target): string => `linux-${processor}`;

export function targetNamed(name: string, machine: Target = thisMachine): Target {
  const choices = machine.processor === "x64" ? [machine, armFromX64] : [machine];
  const target = choices.find((choice) => nameOf(choice) === name);
  if (target !== undefined) return target;
  throw new BuildError(`--target is "${name}", but this machine builds only for ${choices.map(nameOf).join(" and ")}.`);
}

/** What a build for `target` needs and this machine lacks, each with how to get it. */
export function missingFor({ compiler, cross }: Target, more: readonly Tool[] = []): string[] {
  const missing = missingTools("npm", "git", "tar", "xargs", "c++", "cargo", compiler, ...more);
  if (cross === undefined || !hasTool("rustc")) return missing;
  if (existsSync(run("rustc", ["--print=target-libdir", `--target=${cross}`]).trim())) return missing;
  return [...missing, `Rust's standard library for Arm is missing: run \`rustup target add ${cross}\`.`];
}
