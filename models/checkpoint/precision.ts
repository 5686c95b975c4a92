// Reads how a checkpoint is quantised, and refuses the methods that cannot be converted.

import { join } from "node:path";
import { type JsonFields, readJsonFields } from "../files/json-fields.ts";
import { Unsupported } from "./unsupported.ts";

/** What a checkpoint's config says of its quantisation. */
export interface Precision {
  /** As vLLM's `--quantization` names it; undefined for plain floats. */
  readonly method: string | undefined;
  /** The bits of its narrowest weights. */
  readonly bits: 4 | 8 | 16;
  /** The rows and columns that share an FP8 scale; empty unless scales go by block. */
  readonly blockShape: readonly number[];
}

const MODELOPT_ALGORITHMS = /^(FP8(_PER_CHANNEL_PER_TOKEN)?|(W4A16_)?NVFP4|MIXED_PRECISION)$/;

function refuse(name: string): Unsupported {
  return new Unsupported(
    `it is quantised with ${name}, and only BF16, F16, F32, FP8, NVFP4 and MXFP4 weights are read`,
  );
}

export function readPrecision(folder: string, config: JsonFields): Precision {
  const declared = config.section("quantization_config");
  const sidecar = readJsonFields(join(folder, "hf_quant_config.json")).section("quantization");
  const method = declared.string("quant_method")?.toLowerCase();
  const algorithms = [declared, sidecar].flatMap(modelOptAlgorithms);
  if (algorithms.length > 0) {
    const other = algorithms.find((algorithm) => !MODELOPT_ALGORITHMS.test(algorithm));
    if (other) throw refuse(`ModelOpt's ${other}`);
    return { method: "modelopt", bits: algorithms.some((name) => name.endsWith("FP4")) ? 4 : 8, blockShape: [] };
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
      return { method, bits: 8, blockShape: (declared.list("weight_block_size") ?? []).map(Number) };
    case "compressed-tensors":
      return { method, ...compressedTensors(declared) };
    default:
      throw refuse(/^(awq|gptq|hqq|aqlm)$/.test(method) ? method.toUpperCase() : method);
  }
}

function sectionsOf(parent: JsonFields): JsonFields[] {
  return Object.keys(parent.json).map((key) => parent.section(key));
}

function modelOptAlgorithms(settings: JsonFields): string[] {
  const parts = [settings, ...sectionsOf(settings.section("quantized_layers"))];
  return parts.flatMap((part) => part.string("quant_algo") ?? []);
}

function compressedTensors(declared: JsonFields): Omit<Precision, "method"> {
  if (Object.keys(declared.section("transform_config").json).length > 0) throw refuse("compressed-tensors' transforms");
  const schemes = sectionsOf(declared.section("config_groups"))
    .filter((group) => group.get("weights"))
    .map((group) => group.section("weights"));
  const integers = schemes.find((scheme) => scheme.string("type") !== "float");
  if (integers) throw refuse(`compressed-tensors' ${integers.number("num_bits")}-bit integers (as AWQ and GPTQ make)`);
  return {
    bits: schemes.some((scheme) => scheme.number("num_bits") === 4) ? 4 : 8,
    blockShape: (schemes.map((scheme) => scheme.list("block_structure")).find(Boolean) ?? []).map(Number),
  };
}
