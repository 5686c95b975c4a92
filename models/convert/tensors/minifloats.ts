// Lookup tables for the 4- and 8-bit float formats.

/** The value of each bit pattern of a small float format. Patterns for NaN and infinity are not set apart. */
function valueTable(exponentBits: number, mantissaBits: number): Float32Array {
  const signBit = 1 << (exponentBits + mantissaBits);
  const bias = (1 << (exponentBits - 1)) - 1;
  return Float32Array.from({ length: 2 * signBit }, (_, code) => {
    const exponent = (code & (signBit - 1)) >> mantissaBits;
    const fraction = (code & ((1 << mantissaBits) - 1)) / (1 << mantissaBits);
    const magnitude = exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias);
    return code & signBit ? -magnitude : magnitude;
  });
}

export const E2M1: Float32Array = valueTable(2, 1);
export const E4M3: Float32Array = valueTable(4, 3);
export const E5M2: Float32Array = valueTable(5, 2);
export const E8M0: Float32Array = Float32Array.from({ length: 256 }, (_, code) => 2 ** (code - 127));
