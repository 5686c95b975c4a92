// Matches a family's markup against the input.

import { MAX_GAP, MAX_ID_LENGTH, type Part } from "../syntax.ts";
import { END, type Input, isSpace, type Reader } from "./input.ts";
import type { CallableTool } from "./setup.ts";

export interface Match {
  /** The tool, if the parts held a name. */
  readonly tool?: CallableTool;
}

const encoder = new TextEncoder();
const isAlphanumeric = (unit: number): boolean => unit < 0x80 && /[a-z0-9]/i.test(String.fromCharCode(unit));

/** Moves past `parts` if they come next, and otherwise does not move. */
export function* match(
  input: Input,
  parts: readonly Part[],
  tools: readonly CallableTool[] = [],
): Reader<Match | undefined> {
  const start = input.cursor;
  for (const [index, part] of parts.entries()) {
    if (typeof part === "string") {
      if (yield* input.take(part)) continue;
    } else if (part.kind === "gap") {
      yield* input.takeWhile(isSpace, MAX_GAP);
      continue;
    } else if (part.kind === "id") {
      if (yield* input.takeWhile(isAlphanumeric, MAX_ID_LENGTH)) continue;
    } else {
      const rest = parts.slice(index + 1);
      const found = yield* part.kind === "name"
        ? matchName(input, part.quote, rest, tools)
        : matchEither(input, part.options, rest, tools);
      if (found) return found;
    }
    input.cursor = start;
    return undefined;
  }
  return {};
}

/** Whether `parts` come next. Does not move. */
export function* sees(input: Input, parts: readonly Part[], tools: readonly CallableTool[] = []): Reader<boolean> {
  const { cursor } = input;
  const found = yield* match(input, parts, tools);
  input.cursor = cursor;
  return found !== undefined;
}

/** Whether the model ends its turn here, after any whitespace. Moves past the whitespace. */
export function* endsTurn(input: Input): Reader<boolean> {
  yield* input.takeWhile(isSpace);
  return (yield* input.peek()) === END && input.ending !== "cut";
}

function* matchEither(
  input: Input,
  options: readonly (readonly Part[])[],
  rest: readonly Part[],
  tools: readonly CallableTool[],
): Reader<Match | undefined> {
  // The empty option always fits, so it must not hide the others.
  for (const option of options.toSorted((a, b) => Number(a.length === 0) - Number(b.length === 0))) {
    const found = yield* match(input, [...option, ...rest], tools);
    if (found) return found;
  }
  return undefined;
}

/** `tools` has the longest names first. */
function* matchName(
  input: Input,
  quote: string,
  rest: readonly Part[],
  tools: readonly CallableTool[],
): Reader<Match | undefined> {
  const start = input.cursor;
  for (const tool of tools) {
    const name = [...encoder.encode(quote + tool.name + quote)];
    const agreed = yield* input.agreement(name);
    // A reply cut inside `get_all` must not read as a call to `get`.
    if (input.ending === "cut" && agreed < name.length && input.positionAt(start + agreed) === input.tokens) break;
    if (agreed < name.length) continue;
    input.cursor += name.length;
    if (yield* match(input, rest, tools)) return { tool };
    input.cursor = start;
  }
  return undefined;
}
