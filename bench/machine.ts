// The processor under test, and the instruction set that both servers are to use on it.
import { readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";

export const cores: number = availableParallelism();

export interface InstructionSet {
  readonly name: "AVX-512 with VNNI" | "AVX-512" | "AVX-VNNI" | "AVX2" | "no AVX2";
  /** Whether the processor has a wider one, which both servers must be kept from. */
  readonly forced: boolean;
}

const cpuinfo = readFileSync("/proc/cpuinfo", "utf8");
const flags = /^flags\s*:(.*)/m.exec(cpuinfo)?.[1]?.split(" ") ?? [];

export function hasFlag(flag: string): boolean {
  return flags.includes(flag);
}

function widestSet(): InstructionSet["name"] {
  if (hasFlag("avx512_vnni")) return "AVX-512 with VNNI";
  if (hasFlag("avx512f")) return "AVX-512";
  if (hasFlag("avx_vnni")) return "AVX-VNNI";
  return hasFlag("avx2") ? "AVX2" : "no AVX2";
}

/** `wanted` is the value of `--isa`. */
export function instructionSet(wanted?: string): InstructionSet {
  const widest = widestSet();
  if (wanted === undefined) return { name: widest, forced: false };
  if (wanted !== "avx2") throw new Error(`--isa is ${wanted}, but takes only avx2`);
  if (widest === "no AVX2") throw new Error("--isa is avx2, which this processor lacks");
  return { name: "AVX2", forced: widest !== "AVX2" };
}

/** A virtual machine may hide the processor's name, but its family and model still tell the generation. */
export function describeMachine({ name, forced }: InstructionSet): string {
  const numbers = /^cpu family\s*: (\d+)\nmodel\s*: (\d+)/m.exec(cpuinfo);
  const generation = numbers ? ` (family ${numbers[1]}, model ${numbers[2]})` : "";
  return `${cpus()[0]?.model}${generation}, ${cores} cores, ${name}${forced ? " forced on both sides" : ""}`;
}
