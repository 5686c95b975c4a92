// The error for a template that cannot be compiled or rendered.

export class TemplateError extends Error {}

/** Both runtimes word it so. */
export const isStackOverflow = (error: unknown): boolean =>
  error instanceof RangeError && error.message.includes("call stack");
