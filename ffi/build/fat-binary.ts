// Reads the fat binaries in a CUDA library. Each holds one source file's code for several GPUs.

// A fat binary is a 16-byte header, then entries. Each entry has a header of its own, then its compressed code.
const magic = Buffer.from("50ed55ba01001000", "hex");
export const at = { kind: 0, headerSize: 4, paddedSize: 8, compressedSize: 16, minorVersion: 24, architecture: 28 };

export const isPtx = (entry: Buffer): boolean => entry.readUInt16LE(at.kind) === 1;
export const architectureOf = (entry: Buffer): number => entry.readUInt32LE(at.architecture);

/** Views of `library`. `size` is the eight bytes that give the length of `body`. */
export function* fatBinariesOf(library: Buffer): Generator<{ size: Buffer; body: Buffer }> {
  for (let start = library.indexOf(magic); start >= 0; ) {
    const end = start + 16 + Number(library.readBigUInt64LE(start + 8));
    yield { size: library.subarray(start + 8, start + 16), body: library.subarray(start + 16, end) };
    start = library.indexOf(magic, end);
  }
}

export function entriesOf(body: Buffer): Buffer[] {
  const entries = [];
  for (let rest = body; rest.length > 0; ) {
    const size = rest.readUInt32LE(at.headerSize) + Number(rest.readBigUInt64LE(at.paddedSize));
    entries.push(rest.subarray(0, size));
    rest = rest.subarray(size);
  }
  return entries;
}

/** The compute capabilities that all of a library's code has machine code for, so that the driver compiles nothing. */
export function machineCodeOf(library: Buffer): number[] {
  const [first = [], ...others] = [...fatBinariesOf(library)].map(({ body }) =>
    entriesOf(body).flatMap((entry) => (isPtx(entry) ? [] : architectureOf(entry))),
  );
  return first.filter((capability) => others.every((other) => other.includes(capability))).sort((a, b) => a - b);
}
