// The checks on which fields are present, absent and null.

import { at } from "../client/json.ts";
import type { Check } from "./evidence.ts";
import type { Answered } from "./exchange.ts";
import { judge } from "./verdict.ts";

/** What OpenAI's schema says of one kind of object's fields. */
interface Shape {
  /** The keys that lead to it from a body or a chunk, through any lists. */
  readonly path: readonly string[];
  readonly required: readonly string[];
  readonly neverNull: readonly string[];
}

const HEAD = ["id", "object", "created", "model", "choices"];
const COUNTS = ["prompt_tokens", "completion_tokens", "total_tokens"];
const CHOICE = ["index", "message", "finish_reason"];
const PART = ["role", "tool_calls", "function_call"];

const USAGE: Shape = {
  path: ["usage"],
  required: COUNTS,
  neverNull: [...COUNTS, "prompt_tokens_details", "completion_tokens_details"],
};

const BODY: readonly Shape[] = [
  { path: [], required: HEAD, neverNull: [...HEAD, "system_fingerprint", "usage"] },
  { path: ["choices"], required: [...CHOICE, "logprobs"], neverNull: CHOICE },
  { path: ["choices", "message"], required: ["role", "content", "refusal"], neverNull: [...PART, "annotations"] },
  USAGE,
];

const CHUNK: readonly Shape[] = [
  { path: [], required: HEAD, neverNull: [...HEAD, "system_fingerprint"] },
  { path: ["choices"], required: ["index", "delta", "finish_reason"], neverNull: ["index", "delta"] },
  { path: ["choices", "delta"], required: [], neverNull: PART },
  { path: ["choices", "delta", "tool_calls"], required: ["index"], neverNull: ["index", "id", "type", "function"] },
  USAGE,
];

function fieldsThatAre(
  { streamed, objects }: Answered,
  list: "required" | "neverNull",
  wrong: null | undefined,
): string[] {
  return (streamed ? CHUNK : BODY).flatMap((shape) => {
    const values = shape.path.reduce((outer, key) => outer.flatMap((value) => at(value, key) ?? []), objects);
    return shape[list]
      .filter((key) => values.some((value) => at(value, key) === wrong))
      .map((key) => `${[...shape.path.slice(-1), key].join(".")} is ${wrong === null ? "null" : "missing"}`);
  });
}

const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;

export const shapeChecks: readonly Check[] = [
  [
    "Required fields are sent",
    ({ answered }) => judge(answered, "no reply", (answer) => fieldsThatAre(answer, "required", undefined)),
  ],
  [
    "Unset fields are not null",
    ({ answered }) => judge(answered, "no reply", (answer) => fieldsThatAre(answer, "neverNull", null)),
  ],
  [
    "tool_calls is never empty",
    ({ answered }) =>
      judge(answered, "no reply", ({ parts, streamed }) => [
        parts.some((part) => isEmptyList(at(part, "tool_calls"))) &&
          `"tool_calls": [] in a ${streamed ? "delta" : "message"}`,
      ]),
  ],
];
