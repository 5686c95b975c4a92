// The flags of `plumbline bench`, named as in `vllm bench serve`, and the load that they describe.

import { randomInt } from "node:crypto";
import { SetupError } from "../../common/setup-error.ts";
import { clientFlags, fieldsOf } from "../client/client-flags.ts";
import type { Flags, Values } from "../flags/parser.ts";
import { decimal, integer, items, oneOf, type Reader, text } from "../flags/readers.ts";
import type { Load } from "./run-load.ts";

function orInfinite(read: Reader<number>): Reader<number> {
  return (value) => (/^inf(inity)?$/i.test(value.trim()) ? Number.POSITIVE_INFINITY : read(value));
}

const count = (least: number, most: number, help: string) =>
  ({ kind: "value", value: "N", read: integer(least, most), help }) as const;

const MOST_REQUESTS = 1e6;
const MOST_TOKENS = 2 ** 22;

export const benchFlags = {
  model: { kind: "value", value: "NAME", read: text, help: "Default: the first that the server lists" },
  backend: {
    kind: "value",
    value: "NAME",
    read: oneOf("openai", "openai-chat", "vllm"),
    help: "openai (default) loads /v1/completions, and openai-chat /v1/chat/completions",
  },
  "num-prompts": count(1, MOST_REQUESTS, "Default: 4 for each client, and at least 32"),
  "max-concurrency": count(1, MOST_REQUESTS, "The most requests at once. Default: 8, or no limit with --request-rate"),
  "request-rate": {
    kind: "value",
    value: "RATE",
    read: orInfinite(decimal(0.001, 1e6)),
    help: "Requests a second, at random times. inf sends them all at once",
  },
  burstiness: {
    kind: "value",
    value: "SHAPE",
    read: orInfinite(decimal(0.05, 1e6)),
    help: "1 (default) is a Poisson process, less is burstier, and inf is even",
  },
  "input-len": count(1, MOST_TOKENS, "Tokens in a prompt, after any prefix. Default: 256"),
  "output-len": count(1, MOST_TOKENS, "Tokens in a reply. Default: 128"),
  "prefix-len": count(0, MOST_TOKENS, "Tokens that every prompt starts with. Default: 0"),
  "range-ratio": {
    kind: "value",
    value: "SHARE",
    read: decimal(0, 0.999),
    help: "Vary both lengths by up to this share, either way. Default: 0",
  },
  seed: count(0, 2 ** 32 - 1, "Decides the lengths, the times and the words. Default: 0"),
  "repeat-prompts": { kind: "switch", help: "Send the very same prompts on each run, which a prefix cache may hold" },
  "num-warmups": count(0, MOST_REQUESTS, "Requests to send first, and not count. Default: 1"),
  "ignore-eos": { kind: "switch", help: "On by default. --no-ignore-eos lets the model end a reply" },
  "metric-percentiles": {
    kind: "value",
    value: "LIST",
    read: (value: string): number[] => items(text(value)).map(decimal(0, 100)),
    help: "Default: 50,90,99",
  },
  timeout: { kind: "value", value: "SECONDS", read: decimal(0.001, 86_400), help: "For each request. Default: 600" },
  json: { kind: "switch", help: "Print the results as one line of JSON" },
  ...clientFlags,
} as const satisfies Flags;

/** vLLM's other spellings. */
export const vllmSpellings = {
  "base-url": { kind: "value", value: "URL", read: text, help: "" },
  host: { kind: "value", value: "HOST", read: text, help: "" },
  port: count(1, 65_535, ""),
  endpoint: { kind: "value", value: "PATH", read: oneOf("/v1/completions", "/v1/chat/completions"), help: "" },
  "dataset-name": { kind: "value", value: "NAME", read: oneOf("random"), help: "" },
  "served-model-name": benchFlags.model,
  "random-input-len": benchFlags["input-len"],
  "random-output-len": benchFlags["output-len"],
  "random-prefix-len": benchFlags["prefix-len"],
  "random-range-ratio": benchFlags["range-ratio"],
} as const satisfies Flags;

export type BenchValues = Values<typeof benchFlags & typeof vllmSpellings>;

/** `url` is as it was typed, and may name the route. The model is not yet among the fields. */
export function loadOf(values: BenchValues, url: string): Load {
  const { "request-rate": rate, seed = 0, "extra-body": extra = {} } = values;
  const limit = ["max_tokens", "max_completion_tokens"].find((field) => field in extra);
  if (limit) throw new SetupError(`--extra-body may not set ${limit}. Use --output-len.`);
  if (values.burstiness !== undefined && rate === undefined) {
    throw new SetupError("--burstiness shapes the arrivals of a --request-rate. Give one, or leave it out.");
  }
  const isChat = values.backend === "openai-chat" || /\/chat\/completions\/*\s*$/.test(values.endpoint ?? url);
  const clients = values["max-concurrency"] ?? (rate === undefined ? 8 : Number.POSITIVE_INFINITY);
  return {
    route: isChat ? "/chat/completions" : "/completions",
    fields: { ...(values["ignore-eos"] !== false && { ignore_eos: true }), ...fieldsOf(values) },
    requests: values["num-prompts"] ?? Math.max(32, 4 * (values["max-concurrency"] ?? 0)),
    lengths: {
      input: values["input-len"] ?? values["random-input-len"] ?? 256,
      output: values["output-len"] ?? values["random-output-len"] ?? 128,
      prefix: values["prefix-len"] ?? values["random-prefix-len"] ?? 0,
      range: values["range-ratio"] ?? values["random-range-ratio"] ?? 0,
    },
    clients,
    perSecond: rate ?? Number.POSITIVE_INFINITY,
    burstiness: values.burstiness ?? 1,
    seed,
    firstLabel: values["repeat-prompts"] ? seed * (MOST_REQUESTS + 1) : randomInt(2 ** 32),
    timeoutMs: Math.round(1000 * (values.timeout ?? 600)),
  };
}
