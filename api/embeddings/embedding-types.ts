// Cohere's encodings of a vector.

import { base64 } from "./fields.ts";

/** Each vector has its own scale, which keeps cosines and uses all eight bits. */
function int8(vector: Float32Array): number[] {
  const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  return Array.from(vector, (value) => Math.round((127 * value) / largest));
}

/** A bit for each value's sign, the first value in the highest bit. */
function ubinary(vector: Float32Array): number[] {
  return Array.from({ length: vector.length / 8 }, (_, at) =>
    vector.subarray(8 * at, 8 * at + 8).reduce((byte, value) => 2 * byte + Number(value >= 0), 0),
  );
}

export const EMBEDDING_TYPES = ["float", "int8", "uint8", "binary", "ubinary", "base64"] as const;
export type EmbeddingType = (typeof EMBEDDING_TYPES)[number];

export const ENCODERS: Readonly<Record<EmbeddingType, (vector: Float32Array) => number[] | string>> = {
  float: (vector) => Array.from(vector),
  int8,
  uint8: (vector) => int8(vector).map((value) => value + 128),
  binary: (vector) => ubinary(vector).map((byte) => byte - 128),
  ubinary,
  base64,
};
