// Builds and runs this folder's C++ programs. They link the native layer's objects, and so can reach its headers.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { includeFolders, linkedLibraries } from "../../../ffi/build/native.ts";
import { compile, glueOptions, glueUnits, simdUnits } from "../../../ffi/build/objects.ts";
import { buildFolder, root, run, step } from "../../../ffi/build/steps.ts";
import { thisMachine } from "../../../ffi/build/target.ts";
import { instructionSetsOf } from "../../../ffi/instruction-sets.ts";
import { supportedSets } from "../../../ffi/kernels.ts";
import { hostGpu } from "../../support/host-gpu/build.ts";

const folder = join(root, "tests/ffi/native");
const SOURCES = {
  kernels: ["kernels-main", "harness", "graph", "products", "attention", "row-operations", "low-rank", "chains"],
  text: ["text-main", "harness", "sampler", "tokenizer-and-matcher"],
  paging: ["paging-main", "harness", "cell-tables", "device-kernels"],
};

export const effort = Number(process.env.PLUMBLINE_EFFORT ?? 1);
const ownLibraries = () => realpathSync(join(buildFolder, "lib"));

/** A `skip` option for node:test. No machine has every set, so CI may skip too. */
export function skipWithout(set) {
  if (supportedSets().includes(set)) return false;
  console.warn(`skipped: this processor lacks ${set.name}`);
  return `this processor lacks ${set.name}`;
}

/** Gives a program's path. A `sanitizer` covers the layer's common code and one `set`, but not ggml or llguidance. */
export function buildProgram(name, { sanitizer, set, target = thisMachine, libraries = ownLibraries() } = {}) {
  const checks = sanitizer ? [`-fsanitize=${sanitizer}`, "-fno-sanitize-recover=all", "-O1", "-g1"] : [];
  const sources = SOURCES[name].map((source) => join(folder, `${source}.cpp`));
  // Of a template that several objects have, the linker keeps the first, so the instrumented ones lead.
  const objects = compile(
    [
      ...glueUnits(includeFolders(), [...glueOptions(target), ...checks]),
      ...instructionSetsOf(target.processor).flatMap((each) => simdUnits(each, each === set ? checks : [])),
      ...glueUnits(includeFolders(), ["-O1"], sources),
    ],
    target,
  );
  // ggml's CPU module must find our ggml_barrier and ggml_graph_compute in the program.
  const flags = [...checks, "-rdynamic", "-pthread", `-Wl,-rpath,${libraries},--gc-sections,--exclude-libs,ALL`];
  const words = [...objects, ...linkedLibraries(libraries, target), ...flags];
  return join(
    step(`test-${name}`, words, (draft) => run(target.compiler, [...words, "-o", join(draft, name)])),
    name,
  );
}

/** `tiny` gives the path of an architecture's model. */
export async function assertPagingPasses(program, set, effort, tiny) {
  const { PLUMBLINE_CUDA_KERNELS, PRETEND_BYTES } = hostGpu();
  const models = await Promise.all(["qwen3", "gpt-oss", "qwen3.6"].map(tiny));
  assertPasses(program, set, effort, [PLUMBLINE_CUDA_KERNELS, ...models], { variables: { PRETEND_BYTES } });
}

/** Runs a program beside the ggml module of the same width, if the build has one. */
export function assertPasses(
  program,
  set,
  effort,
  more = [],
  { variables, emulator, libraries = ownLibraries() } = {},
) {
  const variant = join(libraries, `libggml-cpu-${set.ggmlVariant}.so`);
  const words = [set.name, existsSync(variant) ? variant : libraries, effort, process.env.PLUMBLINE_SEED ?? 1];
  // The sanitizers of older compilers cannot cope with all the addresses that a new kernel may choose.
  const fixesAddresses = spawnSync("setarch", ["-R", "true"]).status === 0;
  const launcher = emulator ? [emulator] : fixesAddresses ? ["setarch", "-R"] : [];
  const [command, ...rest] = [...launcher, program, ...words.map(String), ...more];
  const env = { ...process.env, ...variables, TSAN_OPTIONS: "halt_on_error=1", UBSAN_OPTIONS: "print_stacktrace=1" };
  const { status, stdout, stderr } = spawnSync(command, rest, { encoding: "utf8", env });
  const report = `${[program, ...words, ...more].join(" ")}\n${stdout.slice(-4000)}${stderr.slice(0, 8000)}`;
  assert.equal(status, 0, report);
  assert.match(stdout, /^[1-9]\d+ runs, 0 failed$/m, report);
}
