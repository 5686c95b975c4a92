// An arena for a conversion's temporary buffers.
// A conversion makes several buffers for each chunk that it writes. Left to the garbage collector, they pile up to
// hundreds of megabytes. So they are cut from one arena, which each chunk uses anew.

const arena = new ArrayBuffer(8 << 20);
/** Undefined outside `withScratch`. */
let used: number | undefined;

/** Runs `work`. The buffers that it gets from `scratch` stay valid only until the next call of this. */
export function withScratch<T>(work: () => T): T {
  const before = used;
  used ??= 0;
  try {
    return work();
  } finally {
    used = before;
  }
}

/** A buffer that the caller must fill, since it is not zeroed. Outside `withScratch` it is an ordinary one. */
export function scratch(bytes: number): Uint8Array {
  if (used === undefined || used + bytes > arena.byteLength) return new Uint8Array(bytes);
  const buffer = new Uint8Array(arena, used, bytes);
  used += Math.ceil(bytes / 8) * 8;
  return buffer;
}

export function scratchFloats(count: number): Float32Array {
  const { buffer, byteOffset } = scratch(4 * count);
  return new Float32Array(buffer, byteOffset, count);
}
