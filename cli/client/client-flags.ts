// The flags that `chat` and `bench` share, and the key and request fields that they give.

import { SetupError } from "../../common/setup-error.ts";
import type { Flags, Values } from "../flags/parser.ts";
import { decimal, jsonObject } from "../flags/readers.ts";
import { apiKey } from "../flags/server-flags.ts";

export const clientFlags = {
  "api-key": { kind: "value", value: "KEY", read: apiKey, help: "Sent as a bearer token. Default: VLLM_API_KEY" },
  temperature: { kind: "value", value: "T", read: decimal(0, 100), help: "Default: the server's" },
  "extra-body": {
    kind: "value",
    value: "JSON",
    read: jsonObject,
    help: `More fields for each request, such as '{"top_p": 0.9}'`,
  },
  help: { kind: "switch", short: "h", help: "Show this page" },
} as const satisfies Flags;

type ClientValues = Values<typeof clientFlags>;

/** OPENAI_API_KEY is not read: it would go to whatever server the user tries. */
export function keyOf(values: ClientValues): string | undefined {
  const saved = process.env.VLLM_API_KEY;
  try {
    return values["api-key"] ?? (saved ? apiKey(saved) : undefined);
  } catch (error) {
    throw new SetupError(`VLLM_API_KEY ${(error as Error).message}.`);
  }
}

export function fieldsOf({ temperature, "extra-body": extra = {} }: ClientValues): object {
  const own = ["messages", "prompt", "stream"].find((field) => field in extra) ?? ((extra.n ?? 1) !== 1 && "n");
  if (own) throw new SetupError(`--extra-body may not set ${own}, which this command decides. Leave it out.`);
  return { temperature, ...extra };
}
