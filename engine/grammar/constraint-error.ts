// The error for a schema, pattern or grammar that cannot be used, and llguidance's messages made readable.

/** A schema, pattern or grammar that cannot be used. The caller knows which field of the request it came from. */
export class ConstraintError extends Error {}

/** llguidance follows its message with an excerpt of our grammar, which would mean nothing to the client. */
export function complaintOf(message: string): string {
  const [words = ""] = message.split(/\n\s*\d+ \| |\s<(?:state|grammar|backtrace|non-verbose)/);
  return words
    .replace(/^at \d+\(\d+\): /, "")
    .replace(/\s+/g, " ")
    .trim()
    .slice(0, 300);
}
