// Reads the flags of build.ts into what is to be built.

import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { backEndArchitectures } from "../ffi/build/cuda-backend.ts";
import { kernelTargets } from "../ffi/build/cuda-kernels.ts";
import type { NativeOptions } from "../ffi/build/native.ts";
import { BuildError, root, type Tool } from "../ffi/build/steps.ts";
import { nameOf, type Target, targetNamed, thisMachine } from "../ffi/build/target.ts";

export const usage = `Usage: npm run build -- [FLAGS]

  --target NAME         linux-x64 or linux-arm64 (default: this machine). Writes dist/plumbline-NAME
  --cpu-only            Leave out the CUDA and Vulkan back ends. --no-cuda means the same
  --cuda-backend LIST   Compile the CUDA back end for these compute capabilities, such as 121, or for all
  --paged-kernels LIST  Compile the kernels of --paged-attention for these compute capabilities, such as 90, or for all
  --from-source         Compile llama.cpp for this machine, in place of the prebuilt libraries
  --quick               Optimise only the vector kernels, for a test that should not wait for the compiler
  --release             Also write an archive with the licences and deploy/, and its checksum, beside the executable
  --out FILE            Where to write the executable (default: dist/plumbline)`;

export interface Build extends NativeOptions {
  readonly target: Target;
  readonly outfile: string;
  readonly release: boolean;
  /** What its flags need, beyond the tools of every build. */
  readonly tools: readonly Tool[];
  /** Says so if a GPU's back end was left out unasked. */
  readonly note?: string;
}

function parse(args: string[]) {
  const flag = { type: "boolean" } as const;
  const text = { type: "string" } as const;
  const switches = { "cpu-only": flag, "no-cuda": flag, "from-source": flag, quick: flag, release: flag, help: flag };
  const options = { ...switches, target: text, "cuda-backend": text, "paged-kernels": text, out: text };
  try {
    return parseArgs({ args, options }).values;
  } catch (error) {
    throw new BuildError(`${(error as Error).message}\n\n${usage}`);
  }
}

const armNote =
  "This build runs on the CPU, since there is no prebuilt CUDA back end for Arm. For a GB10, build on it with --cuda-backend 121.";

/** Gives undefined for `--help`. */
export function readBuildFlags(args: string[], machine: Target = thisMachine): Build | undefined {
  const values = parse(args);
  if (values.help) return undefined;
  const { "cuda-backend": backEnd, "paged-kernels": paged, "from-source": fromSource = false } = values;
  const target = values.target === undefined ? machine : targetNamed(values.target, machine);
  const firstOf = (...names: (keyof typeof values)[]) => names.find((name) => values[name] !== undefined);

  const forThisMachine = firstOf("from-source", "cuda-backend", "paged-kernels");
  if (target.cross && forThisMachine) {
    throw new BuildError(`--${forThisMachine} compiles only for this machine. Leave it out, or build on an Arm one.`);
  }
  const [cpuOnly, forCuda] = [firstOf("cpu-only", "no-cuda"), firstOf("cuda-backend", "paged-kernels")];
  if (cpuOnly && forCuda) throw new BuildError(`--${forCuda} needs the CUDA back end. Leave out --${cpuOnly}.`);
  if (values.quick && values.release) throw new BuildError("A release must be optimised. Leave out --quick.");
  const hasPrebuilt = target.processor === "x64";
  const cuda = !cpuOnly && (hasPrebuilt || fromSource || backEnd !== undefined);
  if (forCuda && !cuda)
    throw new BuildError("On Arm, --paged-kernels needs --cuda-backend too, such as 121 for a GB10.");

  const name = values.target === undefined ? "plumbline" : `plumbline-${nameOf(target)}`;
  const needs: [boolean, Tool][] = [
    [fromSource || backEnd !== undefined, "cmake"],
    [fromSource || backEnd !== undefined, "make"],
    [fromSource && cuda && backEnd === undefined, "nvcc"],
    [forCuda !== undefined, "python3"],
  ];
  return {
    target: { ...target, quick: values.quick },
    cuda,
    cudaArchitectures: backEnd === undefined ? undefined : backEndArchitectures(backEnd, target.processor),
    vulkan: !cpuOnly && hasPrebuilt,
    fromSource,
    pagedKernels: paged === undefined ? undefined : kernelTargets(paged),
    outfile: resolve(values.out ?? join(root, "dist", name)),
    release: values.release ?? false,
    tools: needs.flatMap(([isNeeded, tool]) => (isNeeded ? tool : [])),
    note: cuda || cpuOnly ? undefined : armNote,
  };
}
