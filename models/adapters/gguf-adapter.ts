// Reads the pairs of an adapter that llama.cpp has converted.

import { range, rowsPerMatrix } from "../convert/tensors/tensor.ts";
import type { Shard } from "../convert/weights/safetensors.ts";
import { tensorBytes } from "../gguf/format.ts";
import { readGgufHeader, type StoredTensor } from "../gguf/read.ts";
import { AdapterFault } from "./faults.ts";
import { EMBEDDINGS, type LowRank, type Pair, readFloats, transposed } from "./pair.ts";

function readMatrix(shard: Shard, stored: StoredTensor, matrix: number): Float32Array {
  return readFloats({ ...stored, dtype: stored.type, shard, bytes: tensorBytes(stored) }, matrix, stored.shape.at(-3));
}

export function readGgufPairs(shard: Shard, architecture: unknown): Pair[] {
  const { metadata, tensors } = readGgufHeader(shard.path, (key) => key.startsWith("adapter."));
  if (metadata.get("adapter.type") !== "lora") {
    throw new AdapterFault("it is a GGUF file, but not of a LoRA adapter", "Name the adapter's own file.");
  }
  const own = metadata.get("general.architecture");
  if (own !== architecture) {
    throw new AdapterFault(`it is for ${own}, and the model is ${architecture}`, "Serve it with its own model.");
  }
  if (metadata.has("adapter.alora.invocation_tokens")) throw new AdapterFault("it has aLoRA");
  const alpha = Number(metadata.get("adapter.lora.alpha") ?? 0);
  const byName = new Map(tensors.map((tensor) => [tensor.name, tensor]));
  return [...new Set(tensors.map(({ name }) => name.replace(/\.lora_[ab]$/, "")))].map((name) => {
    const [a, b] = [byName.get(`${name}.lora_a`), byName.get(`${name}.lora_b`)];
    const [rank = 0, count = 1] = [b?.shape.at(-1), b?.shape.at(-3)];
    const isPair = a?.shape.at(name === EMBEDDINGS ? -1 : -2) === rank && (a.shape.at(-3) ?? 1) === count;
    if (!a || !b || !isPair || rank === 0 || count > 2 ** 16) {
      throw new AdapterFault(`its tensor ${name} is no part of a LoRA pair`);
    }
    const [scale, height] = [alpha === 0 ? 1 : alpha / rank, rowsPerMatrix(b.shape)];
    const changes = range(count).map((matrix): LowRank => {
      const [readA, readB] = [() => readMatrix(shard, a, matrix), () => readMatrix(shard, b, matrix)];
      if (name !== EMBEDDINGS) return { rank, scale, rows: height, columns: a.shape.at(-1) ?? 0, a: readA, b: readB };
      return {
        rank,
        scale,
        rows: rowsPerMatrix(a.shape),
        columns: height,
        a: () => transposed(readB(), height),
        b: readA,
      };
    });
    return { name, changes };
  });
}
