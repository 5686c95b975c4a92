// Writes converted tensors to a GGUF file, if the disk has room, and shows the progress.

import { checkRoom } from "../files/disk.ts";
import { type Log, startProgress } from "../files/progress.ts";
import { tensorBytes } from "../gguf/format.ts";
import { type GgufTensor, type Metadata, writeGguf } from "../gguf/write.ts";
import { chunks, type Tensor } from "./tensors/tensor.ts";

export function ggufTensor(name: string, tensor: Tensor): GgufTensor {
  return { name, type: tensor.type, shape: tensor.shape, chunks: () => chunks(tensor) };
}

export async function writeTensors(
  target: string,
  metadata: Metadata,
  tensors: readonly GgufTensor[],
  what: "model" | "vision tower",
  log: Log,
): Promise<void> {
  const bytes = tensors.reduce((sum, tensor) => sum + tensorBytes(tensor), 0);
  checkRoom([{ path: target, bytes, purpose: `the converted ${what}` }]);
  using progress = startProgress(what === "model" ? "Converting" : `Converting the ${what}`, bytes, log);
  await writeGguf(target, fileMetadata(metadata, tensors), tensors, progress.add);
}

export function fileMetadata(metadata: Metadata, tensors: readonly GgufTensor[]): Metadata {
  return { ...metadata, "general.file_type": fileType(tensors) };
}

/** libllama's `llama_ftype`, a label for the file as a whole: that of its narrowest tensors. */
function fileType(tensors: readonly GgufTensor[]): { u32: number } {
  const labels = Object.entries({ NVFP4: 39, MXFP4: 38, Q4_0: 2, Q4_1: 3, Q8_0: 7, BF16: 32, F16: 1 });
  return { u32: labels.find(([type]) => tensors.some((tensor) => tensor.type === type))?.[1] ?? 0 };
}
