// The flags that change which fields a reply has.

import { LIMITS } from "../../api/http/limits.ts";
import type { AppOptions } from "../../api/http/route.ts";
import type { Flags, Values } from "./parser.ts";
import { oneOf } from "./readers.ts";

export const replyFlags = {
  "enable-prompt-tokens-details": { kind: "switch", help: "Report cached_tokens in usage" },
  "enable-force-include-usage": { kind: "switch", help: "Put the usage on every chunk of a chat or completion stream" },
  "reasoning-field": {
    kind: "value",
    value: "NAME",
    read: oneOf("reasoning", "reasoning_content", "both"),
    help: "Where thoughts go: reasoning (default), reasoning_content or both",
  },
  "max-logprobs": {
    kind: "value",
    value: "N",
    read: String,
    help: `Allow more than ${LIMITS.topLogprobs} alternatives with a logprob. -1 allows the whole vocabulary`,
  },
  "return-tokens-as-token-ids": { kind: "switch", help: "Spell the tokens of logprobs as token_id:N" },
} as const satisfies Flags;

/** A value that does not raise the limit is no error, since command lines that have one must still start. */
function maxLogprobsOf(text: string | undefined, warn: (warning: string) => void): number | undefined {
  if (text === undefined) return undefined;
  const most = Number(text);
  if (most === -1 || (Number.isInteger(most) && most >= LIMITS.topLogprobs)) return most;
  warn(`--max-logprobs ${JSON.stringify(text)} has no effect. Give -1, or a number from ${LIMITS.topLogprobs} up`);
  return undefined;
}

export function replyOptions(
  values: Values<typeof replyFlags>,
  warn: (warning: string) => void,
): Pick<AppOptions, "promptTokensDetails" | "forcesUsage" | "reasoningField" | "maxLogprobs" | "tokensAsIds"> {
  return {
    promptTokensDetails: values["enable-prompt-tokens-details"] ?? false,
    forcesUsage: values["enable-force-include-usage"],
    reasoningField: values["reasoning-field"] ?? "reasoning",
    maxLogprobs: maxLogprobsOf(values["max-logprobs"], warn),
    tokensAsIds: values["return-tokens-as-token-ids"],
  };
}
