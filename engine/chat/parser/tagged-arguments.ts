// Parses XML-like arguments into JSON, typing each value by the tool's schema.

import { accepts, type Shape, typeOf } from "../../grammar/shape.ts";
import type { Part, TaggedArguments } from "../syntax.ts";
import { END, type Input, type Reader } from "./input.ts";
import { match } from "./match.ts";
import { type Output, parseJson } from "./output.ts";
import { readRawText } from "./raw-text.ts";
import type { CallableTool, ValueTyping } from "./setup.ts";

const PYTHON_WORDS = new Map(Object.entries({ True: "true", False: "false", None: "null" }));

/** Some templates print scalars as Python does, and their models follow. */
export const toJsonScalar = (word: string): string => PYTHON_WORDS.get(word) ?? word;

/** Turns tagged arguments into a JSON object as they come, and moves past `tail`. Says whether the call was whole. */
export function* readTaggedArguments(
  input: Input,
  output: Output,
  syntax: TaggedArguments,
  tail: readonly Part[],
  tool: CallableTool,
): Reader<boolean> {
  output.json("{");
  const [keyEnd, ...beforeValue] = syntax.afterKey;
  for (let comma = ""; yield* match(input, syntax.beforeKey); comma = ", ") {
    const keyBytes: number[] = [];
    if (!(yield* readRawText(input, { tag: keyEnd }, (unit) => keyBytes.push(...input.bytesOf(unit))))) return false;
    if (!(yield* match(input, beforeValue))) return false;
    const key = decode(keyBytes);
    output.json(`${comma}${JSON.stringify(key)}: `);
    if (!(yield* readValue(input, output, syntax, tool.typings?.get(key) ?? tool.otherKeys ?? "json"))) return false;
    yield* match(input, syntax.afterValue);
  }
  // Only the tail's first tag is awaited, so that the object closes as soon as it is known to be whole.
  const [closer] = tail;
  if (typeof closer === "string" ? !(yield* input.sees(closer)) : (yield* input.peek()) === END) return false;
  output.json("}");
  return true;
}

const decode = (bytes: number[]): string =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes));

/** After this many bytes, a value that is not an object, an array or a number can only be a string. */
const LONGEST_WORD = 8;

/** A string streams. Any other value is held until it ends, because until then it may turn out to be a string. */
function* readValue(input: Input, output: Output, syntax: TaggedArguments, typing: ValueTyping): Reader<boolean> {
  const held: number[] = [];
  let streams = false;
  const stream = (): void => {
    streams = true;
    output.json('"');
    output.escaped(held);
  };
  if (typing === "string") stream();
  const isClosed = yield* readRawText(input, syntax.valueEnd, (unit) => {
    if (streams) return output.escaped(input.bytesOf(unit));
    held.push(...input.bytesOf(unit));
    if (held.length === LONGEST_WORD && typeof typing === "object" && mustBeString(decode(held), typing)) stream();
  });
  if (!isClosed) return false;
  if (!streams) {
    const json = toJsonScalar(decode(held).trim());
    if (isMeant(json, decode(held), typing)) {
      output.json(json);
      return true;
    }
    stream();
  }
  output.json('"');
  return true;
}

function mustBeString(opening: string, shape: Shape): boolean {
  if (/^\s|\s$/.test(opening) && opening.trim().length <= "false".length) return false;
  const first = opening.trimStart().charAt(0);
  const type = first === "{" ? "object" : first === "[" ? "array" : /[-\d]/.test(first) ? "number" : undefined;
  return !shape.options.some((option) => (option.kind === "constant" ? typeOf(option.value) : option.kind) === type);
}

/** Whether the value is to be typed as `json`, and not as the string `raw`. */
function isMeant(json: string, raw: string, typing: ValueTyping): boolean {
  const value = parseJson(json);
  if (value === undefined || typeof value === "string") return false;
  if (typeof typing === "string") return true;
  return accepts(typing, value) && !typing.options.some((option) => option.kind === "constant" && option.value === raw);
}
