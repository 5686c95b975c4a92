// Parses XML-like arguments into JSON.

import { isFreeString } from "../../grammar/shape.ts";
import { beginnings, type CallSyntax, MAX_GAP, type TaggedArguments } from "../syntax.ts";
import { type Input, isSpace, type Reader } from "./input.ts";
import { match } from "./match.ts";
import { decode, type Output } from "./output.ts";
import { readRawText } from "./raw-text.ts";
import { readRawValue } from "./raw-value.ts";
import type { CallableTool } from "./setup.ts";
import { TypedValue } from "./typed-value.ts";

export interface TaggedCall {
  readonly calls: CallSyntax;
  readonly syntax: TaggedArguments;
  readonly tool: CallableTool;
  readonly tools: readonly CallableTool[];
}

/** Turns tagged arguments into a JSON object as they come, up to the call's tail. Says whether they were whole. */
export function* readTaggedArguments(input: Input, output: Output, call: TaggedCall): Reader<boolean> {
  const { calls, syntax, tool } = call;
  const [keyEnd, ...beforeValue] = syntax.afterKey;
  const unused = new Set(tool.typings?.keys());
  output.json("{");
  for (let comma = ""; yield* input.take(syntax.beforeKey); comma = ", ") {
    const keyBytes: number[] = [];
    if (!(yield* readRawText(input, keyEnd, (unit) => keyBytes.push(...input.bytesOf(unit))))) return false;
    const { cursor } = input;
    if (!(yield* match(input, beforeValue))) return false;
    const written = decode(keyBytes);
    const key = tool.typings?.has(written) ? written : written.replace(/^"(.+)"$/, "$1");
    unused.delete(key);
    output.json(`${comma}${JSON.stringify(key)}: `);

    const typing = tool.typings?.get(key) ?? tool.otherKeys ?? "json";
    const saysString = syntax.stringSign !== undefined && input.textFrom(cursor).includes(syntax.stringSign);
    const isString = saysString && typeof typing === "object" && typing.options.some(isFreeString);
    const value = new TypedValue(input.vocabulary, output, isString ? "string" : typing);
    const context = {
      ...call,
      key,
      unusedKeys: [...unused].flatMap((name) => [name, `"${name}"`]),
      mayBeUnclosed: tool.mayBeUnclosed?.has(key) ?? true,
      isWholeJson: () => typing === "json" && value.json() !== undefined,
    };
    if (!(yield* readRawValue(input, context, (unit) => value.add(input.bytesOf(unit))))) return false;
    value.close();
    yield* input.takeWhile(isSpace, MAX_GAP);
  }
  // Only the tail's first tag is awaited, so that the object closes as soon as it is known to be whole.
  if (!(yield* input.seesAny(beginnings(calls.tail).map(({ tag }) => tag)))) return false;
  output.json("}");
  return true;
}
