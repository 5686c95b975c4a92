// Folds a chat reply's message or deltas into a turn, as a client does.

import { at, listOf, textOf } from "./json.ts";

export interface Call {
  readonly id: string;
  readonly name: string;
  readonly arguments: string;
}

export interface Turn {
  readonly content: string;
  readonly reasoning: string;
  readonly calls: readonly Call[];
  readonly finish: string;
}

export const REASONING_FIELDS = ["reasoning", "reasoning_content"] as const;

/** A server may send both fields, with the same text. */
export const thoughtIn = (part: unknown): string =>
  REASONING_FIELDS.map((field) => textOf(at(part, field))).find(Boolean) ?? "";

export const callsIn = (parts: readonly unknown[]): unknown[] =>
  parts.flatMap((part) => listOf(at(part, "tool_calls")));

/** The entries of `tool_calls` that make up each call: one in a message, and any number in a stream. */
export function piecesOfCalls(parts: readonly unknown[], streamed: boolean): unknown[][] {
  let latestId: unknown;
  const keyOf = (piece: unknown, place: number): unknown => {
    latestId = at(piece, "id") || latestId;
    return streamed ? (at(piece, "index") ?? latestId) : place;
  };
  return [...Map.groupBy(callsIn(parts), keyOf).values()];
}

/** `parts` are the message or the deltas of `choices`. */
export function fold(choices: readonly unknown[], parts: readonly unknown[], streamed: boolean): Turn {
  const texts = (values: readonly unknown[], ...path: string[]): string[] =>
    values.map((value) => textOf(at(value, ...path)));
  return {
    content: texts(parts, "content").join(""),
    reasoning: parts.map(thoughtIn).join(""),
    calls: piecesOfCalls(parts, streamed).map((pieces) => ({
      id: texts(pieces, "id").find(Boolean) ?? "",
      name: texts(pieces, "function", "name").join(""),
      arguments: texts(pieces, "function", "arguments").join(""),
    })),
    finish: texts(choices, "finish_reason").findLast(Boolean) ?? "",
  };
}
