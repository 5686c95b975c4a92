// Bounds the time and memory of one rendering, in proportion to its variables.

import { TemplateError } from "./template-error.ts";

/** How much a template was given to render. */
export interface InputSize {
  readonly values: number;
  readonly characters: number;
}

/** The steps that any template may take, and the length of the longest string or list that it may make. */
const BASE = 1_000_000;
/** Copying this many characters counts as a step. */
export const CHARACTERS_PER_STEP = 16;

const UNLIMITED = { steps: Infinity, length: Infinity };
let most = UNLIMITED;
let steps = 0;

/** Templates compare each message with every other, and escaping or indenting makes a text several times as long. */
export function withBudget<Result>({ values, characters }: InputSize, render: () => Result): Result {
  steps = 0;
  most = { steps: BASE + 4 * values ** 2 + 16 * characters, length: BASE + 1024 * values + 16 * characters };
  try {
    return render();
  } finally {
    most = UNLIMITED;
  }
}

/** A step is a pass of a loop, a call of a macro, or a visit to one value. */
export function spend(count: number): void {
  steps += count;
  if (steps > most.steps) throw new TemplateError(`it takes more than ${most.steps} steps`);
}

export function checkLength(length: number): void {
  if (length > most.length) throw new TemplateError(`it makes a string or list that is longer than ${most.length}`);
}
