// Reads how a checkpoint is quantised, and refuses the methods that cannot be converted.

import { join } from "node:path";
import { isObject } from "../../common/json.ts";
import { type JsonFields, readJsonFields } from "../files/json-fields.ts";
import { Unsupported } from "./unsupported.ts";

/** What a config says of its integer weights. Where a weight's own entries can tell, they decide. */
export interface IntegerScheme {
  /** Of the narrowest. */
  readonly bits: 4 | 8;
  readonly groupSizes: readonly number[];
  readonly isSymmetric: boolean;
  /** Whether a group's columns lie scattered over the row. */
  readonly isShuffled: boolean;
  readonly isGptqV2?: boolean;
}

/** What a checkpoint's config says of its quantisation. */
export interface Precision {
  /** As vLLM's `--quantization` names it; undefined for plain floats. */
  readonly method: string | undefined;
  /** The bits of its narrowest weights. */
  readonly bits: 4 | 8 | 16;
  /** The rows and columns that share a scale; empty unless scales go by block. */
  readonly blockShape: readonly number[];
  readonly hasFp8?: boolean;
  readonly integers?: IntegerScheme;
}

const MODELOPT_ALGORITHMS = /^(FP8(_PER_CHANNEL_PER_TOKEN)?|(W4A16_)?NVFP4|MIXED_PRECISION)$/;

function refuse(name: string): Unsupported {
  return new Unsupported(
    `it is quantised with ${name}`,
    "Serve the model's unquantised release with --quantization q4_k_m, a release in AWQ, GPTQ (4 or 8 bits), " +
      "compressed-tensors, FP8, NVFP4 or MXFP4, or a GGUF: `plumbline serve OWNER/MODEL-GGUF:Q4_K_M`.",
  );
}

export function readPrecision(folder: string, config: JsonFields): Precision {
  // compressed-tensors once had a key of its own.
  const older = config.get("compression_config");
  const isOlder = !config.get("quantization_config") && isObject(older) && older.quant_method === "compressed-tensors";
  const declared = config.section(isOlder ? "compression_config" : "quantization_config");
  const sidecar = readJsonFields(join(folder, "hf_quant_config.json")).section("quantization");
  const method = declared.string("quant_method")?.toLowerCase();
  const algorithms = [declared, sidecar].flatMap(modelOptAlgorithms);
  if (algorithms.length > 0) {
    const other = algorithms.find((algorithm) => !MODELOPT_ALGORITHMS.test(algorithm));
    if (other) throw refuse(`ModelOpt's ${other}`);
    const bits = algorithms.some((name) => name.endsWith("FP4")) ? 4 : 8;
    return { method: "modelopt", bits, blockShape: [], hasFp8: algorithms.some((name) => !name.endsWith("FP4")) };
  }
  switch (method) {
    case undefined:
      if (config.get("quantization")) throw refuse("MLX");
      if (declared.flag("load_in_4bit") || declared.flag("load_in_8bit")) throw refuse("bitsandbytes");
      return { method, bits: 16, blockShape: [] };
    case "mxfp4":
      return { method, bits: 4, blockShape: [] };
    case "fp8":
    case "fbgemm_fp8":
      return { method, bits: 8, blockShape: (declared.list("weight_block_size") ?? []).map(Number), hasFp8: true };
    case "awq":
    case "gptq": {
      const integers = method === "awq" ? awq(declared) : gptq(declared);
      return { method, bits: integers.bits, blockShape: [], integers };
    }
    case "compressed-tensors":
      return { method, ...compressedTensors(declared) };
    default:
      throw refuse(/^(hqq|aqlm)$/.test(method) ? method.toUpperCase() : method);
  }
}

function sectionsOf(parent: JsonFields): JsonFields[] {
  return Object.keys(parent.json).map((key) => parent.section(key));
}

function modelOptAlgorithms(settings: JsonFields): string[] {
  const parts = [settings, ...sectionsOf(settings.section("quantized_layers"))];
  return parts.flatMap((part) => part.string("quant_algo") ?? []);
}

function narrowest(method: string, widths: readonly number[]): 4 | 8 {
  const other = widths.find((bits) => bits !== 4 && bits !== 8);
  if (other !== undefined) throw refuse(`${method} in ${other} bits`);
  return widths.includes(4) ? 4 : 8;
}

/** -1 stands for a whole row. */
function groupSizes(schemes: readonly JsonFields[]): number[] {
  return schemes.flatMap((scheme) => scheme.number("group_size") ?? []).filter((size) => size > 0);
}

/** The other layouts have the same entries, and some the same shapes, with their codes in another order. */
function requireLayout(method: string, declared: JsonFields, keys: readonly string[], known: RegExp): void {
  const other = keys.flatMap((key) => declared.string(key) ?? []).find((layout) => !known.test(layout));
  if (other) throw refuse(`${method} in its ${other} layout`);
}

function awq(declared: JsonFields): IntegerScheme {
  requireLayout("AWQ", declared, ["version", "format", "checkpoint_format"], /(^|\.)gemm$/i);
  if (declared.string("backend") === "llm-awq") throw refuse("AWQ in its llm-awq layout");
  const bits = declared.number("bits") ?? declared.number("w_bit") ?? 4;
  if (bits !== 4) throw refuse(`AWQ in ${bits} bits`);
  const isSymmetric = declared.flag("zero_point") === false;
  return { bits, groupSizes: groupSizes([declared]), isSymmetric, isShuffled: false };
}

function gptq(declared: JsonFields): IntegerScheme {
  requireLayout("GPTQ", declared, ["checkpoint_format", "format", "pack_dtype"], /^(gptq(_v2)?|(torch\.)?int32)$/i);
  if (declared.flag("is_marlin_format")) throw refuse("GPTQ in its marlin layout");
  // `dynamic` gives some layers settings of their own.
  const dynamic = declared.section("dynamic");
  const patterns = Object.keys(dynamic.json).filter((pattern) => !pattern.startsWith("-:"));
  const schemes = [declared, ...patterns.map((pattern) => dynamic.section(pattern))];
  const isStatic = declared.flag("static_groups") || declared.section("meta").flag("static_groups");
  return {
    bits: narrowest("GPTQ", [declared.size("bits"), ...schemes.flatMap((scheme) => scheme.number("bits") ?? [])]),
    groupSizes: groupSizes(schemes),
    isSymmetric: declared.flag("sym") !== false,
    isShuffled: declared.flag("desc_act") === true && !isStatic,
    isGptqV2: /v2$/i.test(declared.string("checkpoint_format") ?? declared.string("format") ?? ""),
  };
}

function compressedTensors(declared: JsonFields): Omit<Precision, "method"> {
  if (Object.keys(declared.section("transform_config").json).length > 0) throw refuse("compressed-tensors' transforms");
  const groups = sectionsOf(declared.section("config_groups")).filter((group) => group.get("weights"));
  for (const part of [declared, declared.section("sparsity_config"), ...groups]) {
    requireLayout("compressed-tensors", part, ["format"], /^(?!.*(sparse|marlin|lut))/);
  }
  const schemes = groups.map((group) => group.section("weights"));
  const widths = (some: readonly JsonFields[]): number[] =>
    some.map((scheme) => scheme.number("num_bits") ?? 8).filter((bits) => bits < 16);
  const { float = [], int = [], ...others } = Object.groupBy(schemes, (scheme) => scheme.string("type") ?? "int");
  const [other] = Object.keys(others);
  if (other) throw refuse(`compressed-tensors' ${other} numbers`);
  const integers: IntegerScheme = {
    bits: narrowest("compressed-tensors", widths(int)),
    groupSizes: groupSizes(int),
    isSymmetric: int.every((scheme) => scheme.flag("symmetric") !== false),
    isShuffled: int.some((scheme) => [true, "group", "dynamic"].includes(scheme.get("actorder") as string)),
  };
  return {
    bits: narrowest("compressed-tensors", widths(schemes)),
    blockShape: (schemes.map((scheme) => scheme.list("block_structure")).find(Boolean) ?? []).map(Number),
    hasFp8: widths(float).includes(8),
    ...(int.length > 0 && { integers }),
  };
}
