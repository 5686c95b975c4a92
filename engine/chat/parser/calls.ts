// Parses a run of tool calls, in any family's syntax.

import type { CallSyntax } from "../syntax.ts";
import { readBracedArguments } from "./braced-arguments.ts";
import type { Input, Reader } from "./input.ts";
import { readJsonArguments } from "./json-arguments.ts";
import { match } from "./match.ts";
import type { Output } from "./output.ts";
import type { CallableTool } from "./setup.ts";
import { readTaggedArguments } from "./tagged-arguments.ts";

type CallStart = CallSyntax["starts"][number];

/** The start of a call that comes next, if one does. Does not move. */
export function* seeCallStart(input: Input, syntax: CallSyntax): Reader<CallStart | undefined> {
  for (const start of syntax.starts) {
    if ((!start.ownLine || input.atLineStart()) && (yield* input.sees(start.tag))) return start;
  }
  return undefined;
}

/** Whether all of a call's head comes next. Does not move. */
export function* seesHead(input: Input, syntax: CallSyntax, tools: readonly CallableTool[]): Reader<boolean> {
  const { cursor } = input;
  const found = yield* match(input, syntax.head, tools);
  input.cursor = cursor;
  return found !== undefined;
}

/** Reads a run of calls, from its `start` or else from its first head. Says whether the run was whole. */
export function* readCalls(
  input: Input,
  output: Output,
  syntax: CallSyntax,
  tools: readonly CallableTool[],
  start?: CallStart,
): Reader<boolean> {
  if (start && !((yield* input.take(start.tag)) && (yield* match(input, start.rest ?? [])))) return false;
  do {
    const tool = (yield* match(input, syntax.head, tools))?.tool;
    if (!tool) return false;
    output.call(tool.name);
    if (!(yield* readArguments(input, output, syntax, tool)) || !(yield* match(input, syntax.tail))) return false;
  } while (syntax.again && (yield* match(input, syntax.again)));
  return (yield* match(input, syntax.end ?? [])) !== undefined;
}

function readArguments(input: Input, output: Output, syntax: CallSyntax, tool: CallableTool): Reader<boolean> {
  switch (syntax.arguments.kind) {
    case "json":
      return readJsonArguments(input, output);
    case "braces":
      return readBracedArguments(input, output, syntax.arguments.quote);
    case "tagged":
      return readTaggedArguments(input, output, syntax.arguments, syntax.tail, tool);
  }
}
