// Temporary.

/** `u64` carries handles. `buffer` is the address of a typed array's contents, good for the length of the call. */
export interface Values {
  bool: boolean;
  i32: number;
  f64: number;
  u64: bigint;
  buffer: ArrayBufferView;
  void: undefined;
}

export interface Signature {
  readonly parameters: readonly Exclude<keyof Values, "void">[];
  readonly result: Exclude<keyof Values, "buffer">;
}

export function fn<const P extends Signature["parameters"], const R extends Signature["result"]>(
  parameters: P,
  result: R,
): { parameters: P; result: R } {
  return { parameters, result };
}
