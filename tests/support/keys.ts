// Tries keys on a key ring.

/** Whose the key is, or undefined if it is refused. */
export function holderOf(ring, key) {
  try {
    return ring.check(new Headers({ "x-api-key": key })) ?? "anybody";
  } catch (error) {
    if (error.status !== 401) throw error;
  }
}

export const admitted = (ring, keys) => keys.filter((key) => holderOf(ring, key));
