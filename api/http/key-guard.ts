// Checks a request's API key in constant time.

import { createHash, timingSafeEqual } from "node:crypto";
import { ApiError } from "./api-error.ts";

/** Digests have one length, so comparing them gives away neither a key's length nor its letters. */
const digest = (key: string): Uint8Array => createHash("sha256").update(key).digest();

/** Gives a check that throws a 401 unless a request holds one of `keys`, and says which. With none, all get in. */
export function keyCheck(keys: readonly string[]): (headers: Headers) => number | undefined {
  const digests = keys.map(digest);
  return (headers) => {
    if (digests.length === 0) return undefined;
    const bearer = /^bearer +(.+)$/i.exec(headers.get("authorization") ?? "")?.[1];
    // A client may fill one header with a placeholder, so either will do.
    const offered = [bearer, headers.get("x-api-key")].flatMap((key) => (key ? [digest(key)] : []));
    const match = offered.flatMap((key) => digests.map((known) => timingSafeEqual(key, known))).indexOf(true);
    if (match >= 0) return match % digests.length;
    const fault = offered.length > 0 ? "The API key is wrong." : "This server needs an API key.";
    const message = `${fault} Send it as "Authorization: Bearer KEY" or "x-api-key: KEY".`;
    throw new ApiError(401, message, { code: "invalid_api_key" });
  };
}
