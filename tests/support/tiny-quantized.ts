// Tiny checkpoints whose projections are stored in FP8 or GPTQ. They need no Python.

import { join } from "node:path";
import { E4M3 } from "../../models/convert/tensors/minifloats.ts";
import { writeTinyCheckpoint } from "./tiny-checkpoint.ts";
import { writeSafetensors } from "./write-safetensors.ts";

export const entry = (dtype, shape, array) => ({ dtype, shape, data: [new Uint8Array(array.buffer)] });
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);

/** Codes of `bits` each into 32-bit words, the first in the lowest bits. `codeAt` takes a word and a place in it. */
export function packWords(count, bits, codeAt) {
  return Uint32Array.from({ length: count }, (_, word) => {
    let packed = 0;
    for (let place = 0; place < 32 / bits; place++) packed |= codeAt(word, place) << (bits * place);
    return packed;
  });
}

/** A tests/compatibility recording holds the hash of what this converts to. */
function fp8(name, shape, values) {
  const scale = Math.fround(largest(values) / 448);
  const codes = Uint8Array.from(values, (value) => {
    let code = 0;
    for (let step = 64; step > 0; step >>= 1) if (E4M3[code + step] <= Math.abs(value / scale)) code += step;
    return Math.min(code, 126) | (value < 0 ? 128 : 0);
  });
  return {
    [`${name}.weight`]: entry("F8_E4M3", shape, codes),
    [`${name}.weight_scale`]: entry("F32", [], Float32Array.of(scale)),
  };
}

/** As early versions of AutoGPTQ wrote it, with a bias of zeros for every layer. */
function gptq(name, [rows, columns], values, { sym, desc_act }) {
  const scale = Math.f16round(largest(values) / 7);
  const [groups, zero] = [columns / 32, sym ? 8 : 7];
  const codeAt = (word, place) =>
    Math.round(values[(word % rows) * columns + 8 * Math.floor(word / rows) + place] / scale) + zero;
  const order = Int32Array.from({ length: columns }, (_, at) => (desc_act ? at % groups : at >> 5));
  const zeros = packWords((groups * rows) / 8, 4, () => zero - 1);
  return {
    [`${name}.qweight`]: entry("I32", [columns / 8, rows], packWords((rows * columns) / 8, 4, codeAt)),
    [`${name}.qzeros`]: entry("I32", [groups, rows / 8], zeros),
    [`${name}.scales`]: entry("F16", [groups, rows], new Float16Array(groups * rows).fill(scale)),
    [`${name}.g_idx`]: entry("I32", [columns], order),
    [`${name}.bias`]: entry("F16", [rows], new Float16Array(rows)),
  };
}

export const FP8 = { quant_method: "fp8" };
export const GPTQ = { quant_method: "gptq", bits: 4, group_size: 32, sym: true, desc_act: false };

export function writeTinyQuantized(folder, quantization, architecture = "qwen3") {
  const floats = writeTinyCheckpoint(folder, architecture, { config: { quantization_config: quantization } });
  const store = quantization.quant_method === "fp8" ? fp8 : gptq;
  const stored = Object.entries(floats).map(([name, tensor]) =>
    name.endsWith("_proj.weight")
      ? store(name.replace(/\.weight$/, ""), tensor.shape, new Float32Array(tensor.data[0].buffer), quantization)
      : { [name]: tensor },
  );
  writeSafetensors(join(folder, "model.safetensors"), Object.assign({}, ...stored));
  return folder;
}
