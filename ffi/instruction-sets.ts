// The instruction sets that the CPU kernels are compiled for.

export interface InstructionSet {
  readonly name: string;
  /** The compiler's options for this set's copy of the files in `native/kernels/cpu/simd`. */
  readonly options: readonly string[];
  /** The prebuilt ggml module that uses no wider instructions. */
  readonly ggmlVariant?: string;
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

/** From least to most capable, in the order of `simd/sets.h`. */
export const instructionSets: readonly InstructionSet[] = [
  { name: "plain", options: [] },
  ...(process.arch === "x64" ? x64 : []),
];
