// Relabels the CUDA library's PTX, so that older drivers accept it.

import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { architectureOf, at, entriesOf, fatBinariesOf, isPtx } from "./fat-binary.ts";
import { BuildError } from "./steps.ts";

/** The GB10 exists only beside an Arm processor, so an x64 library can spare its machine code. That makes the room. */
const armOnly = 121;

function relabelled(entry: Buffer, level: number): Buffer {
  if (!isPtx(entry)) return entry;
  const start = entry.readUInt32LE(at.headerSize);
  const code = zstdDecompressSync(entry.subarray(start, start + entry.readUInt32LE(at.compressedSize)));
  const label = code.indexOf(".version 9.1\n");
  if (label < 0) throw new BuildError("The CUDA back end's PTX is no longer version 9.1.");
  code.write(".version 9.0", label);
  const packed = zstdCompressSync(code, { params: { [constants.ZSTD_c_compressionLevel]: level } });
  const padded = Math.ceil(packed.length / 8) * 8;
  const result = Buffer.concat([entry.subarray(0, start), packed], start + padded);
  result.writeBigUInt64LE(BigInt(padded), at.paddedSize);
  result.writeUInt32LE(packed.length, at.compressedSize);
  result.writeUInt16LE(0, at.minorVersion);
  return result;
}

function repacked(body: Buffer): Buffer {
  const kept = entriesOf(body).filter((entry) => architectureOf(entry) !== armOnly);
  for (const level of [9, 16, 22]) {
    const result = Buffer.concat(kept.map((entry) => relabelled(entry, level)));
    if (result.length <= body.length) return result;
  }
  throw new BuildError("A relabelled PTX module does not fit in the CUDA back end.");
}

/**
 * The prebuilt back end has machine code only for sm_86, sm_89 and sm_12x. On a T4, A100 or H100 the driver compiles
 * its PTX, which CUDA 13.1 labelled as version 9.1, and driver 580 aborts on that label although the code needs
 * nothing new. This relabels the PTX as 9.0, in place.
 */
export function relabelPtx(library: Buffer): void {
  for (const { size, body } of fatBinariesOf(library)) {
    const result = repacked(body);
    body.fill(0).set(result);
    size.writeBigUInt64LE(BigInt(result.length));
  }
}
