import type { Check, Evidence, Mistaken } from "./evidence.ts";
import { type Answered, isAnswered, isCrash } from "./exchange.ts";
import { at, parsed, sample } from "./json.ts";
import { judge, type Verdict } from "./verdict.ts";

/** A kind of object in a reply, with what OpenAI's schema says of its fields. */
interface Shape {
  readonly prefix: string;
  readonly values: readonly unknown[];
  readonly required: readonly string[];
  readonly neverNull: readonly string[];
}

function shapesOf({ streamed, objects, parts }: Answered): Shape[] {
  const within = (values: readonly unknown[], key: string): unknown[] =>
    values.flatMap((value) => at(value, key) ?? []).filter(Boolean);
  const top = ["id", "object", "created", "model", "choices"];
  const counts = ["prompt_tokens", "completion_tokens", "total_tokens"];
  const message = ["role", "tool_calls", "function_call"];
  const calls = within(parts, "tool_calls");
  const shape = (prefix: string, values: readonly unknown[], required: string[], neverNull: string[]): Shape => ({
    prefix,
    values,
    required,
    neverNull,
  });
  const details = ["prompt_tokens_details", "completion_tokens_details"];
  const shared = [
    shape("", objects, top, [...top, "system_fingerprint", ...(streamed ? [] : ["usage"])]),
    shape("usage.", within(objects, "usage"), counts, [...counts, ...details]),
  ];
  if (streamed) {
    return [
      ...shared,
      shape("a chunk's ", within(objects, "choices"), ["index", "delta", "finish_reason"], ["index", "delta"]),
      shape("delta.", parts, [], message),
      shape("a call delta's ", calls, ["index"], ["index", "id", "type", "function"]),
    ];
  }
  const choice = ["index", "message", "finish_reason"];
  return [
    ...shared,
    shape("a choice's ", within(objects, "choices"), [...choice, "logprobs"], choice),
    shape("message.", parts, ["role", "content", "refusal"], [...message, "annotations"]),
  ];
}

function fieldsThatAre(answer: Answered, list: "required" | "neverNull", wrong: null | undefined): string[] {
  return shapesOf(answer).flatMap((shape) =>
    shape[list]
      .filter((key) => shape.values.some((value) => at(value, key) === wrong))
      .map((key) => `${shape.prefix}${key} is ${wrong === null ? "null" : "missing"}`),
  );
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

function envelopeFaults(text: string): (string | false)[] {
  const error = at(parsed(text), "error");
  if (typeof error !== "object" || error === null) return ['no "error" object'];
  return ["message", "type", "param", "code"].map((key) => {
    const value = at(error, key);
    const fits = typeof value === "string" || (value === null && ["param", "code"].includes(key));
    return !fits && `error.${key} is ${typeof value === "number" ? "a number" : sample(value)}`;
  });
}

/** A server may overlook a mistake, so only the requests that it failed or refused are judged. */
function judgeRefusals({ mistakes }: Evidence, faultsOf: (one: Mistaken) => (string | false)[]): Verdict {
  const refused = mistakes.filter(({ status }) => isCrash(status) || status === 400 || status === 422);
  return judge(refused, "no mistaken request was refused", faultsOf);
}

export const errorChecks: readonly Check[] = [
  [
    "Valid requests do not fail",
    ({ all }) => judge(all, "no reply", (exchange) => [!isAnswered(exchange) && exchange.broken && exchange.why]),
  ],
  [
    "A client's mistake is a 4xx",
    (evidence) =>
      judgeRefusals(evidence, ({ status, mistake }) => [isCrash(status) && `HTTP ${status} for ${mistake}`]),
  ],
  ["Errors have OpenAI's envelope", (evidence) => judgeRefusals(evidence, ({ text }) => envelopeFaults(text))],
];
