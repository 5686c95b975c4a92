// Reads the `traceparent` header of W3C Trace Context.

/** A version, a trace's id, a parent's id and flags. Neither id is all zeros, and the version is not ff. */
const FIELDS = /^(?!ff)[\da-f]{2}-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}(?=-|$)/;

/** Undefined unless it is valid. A later version may have more fields, which are left out. */
export function traceparentOf(headers: Headers): string | undefined {
  const sent = headers.get("traceparent") ?? "";
  const known = FIELDS.exec(sent)?.[0];
  return sent.startsWith("00") && known !== sent ? undefined : known;
}
