// Arranges Whisper's matrices and convolutions for the engine's graphs.

import { valuesOf } from "../tensors/floats.ts";
import { chunks, range, type Tensor } from "../tensors/tensor.ts";

/** OpenAI's weights are F16 numbers that were saved as F32. As F16 they give the same results from half the memory. */
export function narrowed(tensor: Tensor): Tensor {
  if (tensor.type !== "F32") return tensor;
  for (const { buffer, byteOffset, length } of chunks(tensor)) {
    const values = new Float32Array(buffer, byteOffset, length / 4);
    for (let at = 0; at < values.length; at++) if (Math.f16round(values[at] as number) !== values[at]) return tensor;
  }
  const rows = (indices: readonly number[]): Uint8Array =>
    new Uint8Array(new Float16Array(valuesOf(tensor, indices)).buffer);
  return { type: "F16", shape: tensor.shape, rows };
}

/** The matrix kernels take rows of a multiple of this many numbers. */
const ROW_STEP = 32;

/** A convolution as a matrix, whose rows hold each tap's channels in turn. A `bias` becomes one more column. */
export function convolutionMatrix(kernel: Tensor, bias?: Tensor): Tensor {
  const [outputs = 0, channels = 0, taps = 0] = kernel.shape;
  const size = channels * taps;
  const width = bias ? Math.ceil((size + 1) / ROW_STEP) * ROW_STEP : size;
  const rows = (indices: readonly number[]): Uint8Array => {
    const matrix = new Float32Array(indices.length * width);
    const biases = bias && valuesOf(bias);
    for (const [row, output] of indices.entries()) {
      const values = valuesOf(
        kernel,
        range(channels, (channel) => output * channels + channel),
      );
      values.forEach((value, at) => {
        matrix[row * width + (at % taps) * channels + Math.floor(at / taps)] = value;
      });
      if (biases) matrix[row * width + size] = biases[output] as number;
    }
    return new Uint8Array(matrix.buffer);
  };
  return { type: "F32", shape: [outputs, width], rows };
}
