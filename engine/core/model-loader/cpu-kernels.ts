// Loads the CPU back end, and turns on those of our own kernels that pass their self-test.

import { SetupError } from "../../../common/setup-error.ts";
import { loadCpuBackend } from "../../../ffi/devices.ts";
import type { InstructionSet } from "../../../ffi/instruction-sets.ts";
import { chooseSet, Kernel, supportedSets } from "../../../ffi/kernels.ts";

export interface CpuKernels {
  /** Whether weights should be laid out for our matrix kernels. */
  readonly packs: boolean;
  /** Whether ours multiply bytes in one instruction, which halves the cost of a token or better. */
  readonly hasVnni?: boolean;
  /** For the start-up log. */
  readonly summary: string;
  readonly warnings: readonly string[];
}

type Testable = Pick<Kernel, "name" | "enable" | "selfTest">;

/** Above ggml's own rounding, the roughest of which is to BF16. A real fault gives an error near 1. */
const tolerance = 0.01;

/** Turns on the kernels that agree with ggml, and gives their names and a warning for each of the others. */
export function enableSound(kernels: readonly Testable[]): { enabled: string[]; warnings: string[] } {
  const [enabled, warnings]: [string[], string[]] = [[], []];
  for (const kernel of kernels) {
    const error = kernel.selfTest();
    kernel.enable(error <= tolerance);
    if (error <= tolerance) {
      enabled.push(kernel.name);
      continue;
    }
    const fault = Number.isFinite(error) ? `differs from ggml by ${error.toPrecision(2)}` : "gave no result";
    const isBarrier = kernel === kernels[0];
    warnings.push(
      `Warning: the ${kernel.name} kernel ${fault} in its self-test, so ggml's ${isBarrier ? "kernels are" : "is"} used instead`,
    );
    if (isBarrier) break;
  }
  return { enabled, warnings };
}

function forcedSet(choice: string): InstructionSet | undefined {
  if (["", "auto", "off"].includes(choice)) return undefined;
  const forced = supportedSets().find(({ name }) => name === choice);
  if (forced !== undefined) return forced;
  const names = supportedSets().map(({ name }) => name);
  throw new SetupError(
    `PLUMBLINE_CPU_KERNELS is ${JSON.stringify(choice)}, but on this processor it must be one of auto, off, ${names.join(", ")}.`,
  );
}

function start(choice: string): CpuKernels {
  const forced = forcedSet(choice);
  const { name, options, attentionOnly } = chooseSet(forced);
  loadCpuBackend(forced?.ggmlVariant);
  const kernels = Kernel.all();
  for (const kernel of kernels) kernel.enable(false);
  if (choice === "off") return { packs: false, summary: "ggml's (ours are off)", warnings: [] };
  const { enabled, warnings } = enableSound(kernels);
  const packs = enabled.length > 0 && !attentionOnly;
  const besides = `, with our attention${process.arch === "arm64" ? `, for ${name}` : " and barrier"}`;
  const summary = packs ? `our own, for ${name}` : `ggml's${enabled.length > 0 ? besides : ""}`;
  return {
    packs,
    hasVnni: options.some((option) => option.endsWith("vnni")),
    summary,
    warnings,
  };
}

let started: CpuKernels | undefined;

/** PLUMBLINE_CPU_KERNELS turns them all `off`, or names an instruction set to use in place of the best. */
export function startCpuKernels(): CpuKernels {
  started ??= start((process.env.PLUMBLINE_CPU_KERNELS ?? "").trim().toLowerCase());
  return started;
}
