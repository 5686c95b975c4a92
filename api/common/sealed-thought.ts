// Encodes reasoning as the opaque string that some clients send back in its place.

import { Buffer } from "node:buffer";

const PREFIX = "plumbline1.";

/**
 * Some clients replay a thought only as the opaque string that came with it (`encrypted_content`, `signature`).
 * This one carries the text itself, so that no state is kept. It is encoded, not encrypted.
 */
export const sealThought = (text: string): string => PREFIX + Buffer.from(text).toString("base64url");

/** Another server's string gives no text. */
export function unsealThought(sealed = ""): string {
  return sealed.startsWith(PREFIX) ? Buffer.from(sealed.slice(PREFIX.length), "base64url").toString() : "";
}
