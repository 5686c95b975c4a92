// The instruction sets that the CPU kernels are compiled for.

export type Processor = "x64" | "arm64";

export interface InstructionSet {
  readonly name: string;
  /** The compiler's options for this set's copy of the files in `native/kernels/cpu/simd`. */
  readonly options: readonly string[];
  /** The prebuilt ggml module that uses no wider instructions. */
  readonly ggmlVariant?: string;
  /** Set if it has only attention and the sampler, and leaves the products and row operations to ggml. */
  readonly attentionOnly?: true;
}

const avx2 = ["-mavx2", "-mfma", "-mf16c"];
const avx512 = [...avx2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"];
const avx512bf16 = [...avx512, "-mavx512vnni", "-mavx512bf16"];
const x64: readonly InstructionSet[] = [
  { name: "avx2", options: avx2, ggmlVariant: "haswell" },
  { name: "avxvnni", options: [...avx2, "-mavxvnni"], ggmlVariant: "alderlake" },
  { name: "avx512", options: avx512, ggmlVariant: "skylakex" },
  { name: "avx512vnni", options: [...avx512, "-mavx512vnni"], ggmlVariant: "cascadelake" },
  { name: "avx512bf16", options: avx512bf16, ggmlVariant: "cooperlake" },
  { name: "amx", options: [...avx512bf16, "-mamx-tile", "-mamx-bf16"], ggmlVariant: "sapphirerapids" },
];

// Every 64-bit Arm processor has NEON. ggml's module is still chosen by the processor's later extensions.
const arm64: readonly InstructionSet[] = [{ name: "neon", options: ["-DPL_NEON"], attentionOnly: true }];

/** From least to most capable, in the order of `simd/sets.h`. */
export function instructionSetsOf(processor: Processor): readonly InstructionSet[] {
  return [{ name: "plain", options: [], attentionOnly: true }, ...{ x64, arm64 }[processor]];
}

export const instructionSets: readonly InstructionSet[] = instructionSetsOf(process.arch as Processor);
