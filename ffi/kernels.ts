// Our own CPU kernels: the choice of instruction set, and each kernel's switch, self-test and count of uses.

import { type InstructionSet, instructionSets } from "./instruction-sets.ts";
import { native, readText } from "./library.ts";

/** Those that this processor runs, from least to most capable. */
export function supportedSets(): InstructionSet[] {
  const bits = native().pl_sets_supported();
  return instructionSets.filter((_, index) => bits & (1 << index));
}

/** The default is the best. A choice has no effect once the process has run a graph. Gives the set that is in use. */
export function chooseSet(set: InstructionSet | undefined): InstructionSet {
  return instructionSets[
    native().pl_set_choose(set === undefined ? -1 : instructionSets.indexOf(set))
  ] as InstructionSet;
}

export class Kernel {
  /** An operation, such as `attention`, or the type of weights that it multiplies, such as `q8_0`. */
  readonly name: string;

  /** The chosen set's kernels, which start off. The first is the barrier, without which no other runs. */
  static all(): Kernel[] {
    return Array.from({ length: native().pl_kernel_count() }, (_, index) => new Kernel(index));
  }

  private constructor(private readonly index: number) {
    this.name = readText((buffer, capacity) => native().pl_kernel_name(index, buffer, capacity)) ?? "";
  }

  /** How many nodes it has been planned for, a repeated graph's only once. For the barrier, how many graphs have run. */
  get uses(): number {
    return native().pl_kernel_uses(this.index);
  }

  enable(enabled: boolean): void {
    native().pl_kernel_enable(this.index, enabled);
  }

  /** Its largest difference from ggml on a small graph, as a share of the largest result. Infinite if it never ran. */
  selfTest(): number {
    return native().pl_kernel_test(this.index);
  }
}
