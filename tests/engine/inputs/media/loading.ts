// Loads images as a request does.

import { ImageLoader } from "../../../../engine/inputs/media/image-loader.ts";
import { DEFAULT_RULES } from "../../../../engine/inputs/media/rules.ts";

/** Every name is unknown unless a test's own network says otherwise, and every address is private. */
export const NO_NETWORK = { resolve: async () => [], isPublic: () => false };

export function callerFor(signal = new AbortController().signal, client = "") {
  const caller = {
    signal,
    client,
    held: 0,
    isPrepared: false,
    hold(bytes) {
      caller.held += bytes;
    },
    prepared() {
      caller.isPrepared = true;
    },
  };
  return caller;
}

export async function load(source, { network = NO_NETWORK, caller = callerFor(), ...rules } = {}) {
  const loader = new ImageLoader({ ...DEFAULT_RULES, ...rules }, network, caller);
  try {
    return Buffer.from(await loader.load(source));
  } finally {
    loader.close();
  }
}
