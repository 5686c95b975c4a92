// The error with which the engine rejects a request. Each dialect turns it into a 400.

export type RefusalCode = "invalid" | "context_length_exceeded" | "model_not_found";

/**
 * A client's mistake, found before the reply starts. `field` is a path into the neutral request, such as
 * `["tools", 2, "parameters"]`; each dialect spells it in its own words.
 */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly field: readonly (string | number)[] = [],
    readonly code: RefusalCode = "invalid",
  ) {
    super(message);
  }
}
