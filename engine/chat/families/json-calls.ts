// The parts that families share when they write a call as one JSON object.

import { type CallSyntax, gap, ID, jsonKey, type Part, QUOTED_NAME, rarely, usually } from "../syntax.ts";

export const comma: Part[] = [gap(), ",", gap(" ")];

/** `{"name": "f", "arguments": {...}}`, to which a model may add an id. */
export const jsonCall: Pick<CallSyntax, "head" | "arguments" | "tail"> = {
  head: ["{", gap(), ...jsonKey("name"), QUOTED_NAME, ...comma, ...jsonKey("arguments")],
  arguments: { kind: "json" },
  tail: [rarely(...comma, ...jsonKey("id"), '"', ID, '"'), gap(), "}"],
};

/** A JSON list of such objects, after one tag and perhaps before another. */
export const jsonList = (open: string, close?: string): CallSyntax => ({
  ...jsonCall,
  starts: [{ tag: open, rest: [gap(), "[", gap()] }],
  again: comma,
  end: [usually(gap(), "]"), ...(close ? [usually(gap(), close)] : [])],
});
