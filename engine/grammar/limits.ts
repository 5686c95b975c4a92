// The limits on compiling one request's constraints. docs/structured-output.md states them.

export const LIMITS = {
  /** One schema as JSON, in characters. */
  schemaSize: 500_000,
  /** Levels of nesting in a schema's JSON, in the values that it describes, and in a chain of references. */
  depth: 100,
  /** Subschemas visited for one request, with `anyOf` and `allOf` multiplied out. */
  steps: 200_000,
  /** Properties of one object whose schema is enforced. */
  properties: 500,
  /** Different patterns, formats and number ranges in one request. Each is compiled alone once. */
  checks: 400,
  /** Those among them that run into llguidance's own limits on work. */
  failedChecks: 12,
  /** The values of an `enum` that `uniqueItems` can keep apart. */
  uniqueValues: 500,
  /** In GBNF, the alternatives of each recursive rule times the alternatives that start with that rule, summed. */
  ambiguity: 250_000,
  /** A regular expression or a grammar, in characters. */
  sourceSize: 50_000,
} as const;
