import type { App, ServiceOptions } from "../../api/app.ts";
import type { Model } from "../../engine/frontend/served-model.ts";
import manifest from "../../package.json" with { type: "json" };
import type { Flags, Values } from "./parser.ts";
import { oneOf } from "./readers.ts";

export const replyFlags = {
  "enable-prompt-tokens-details": { kind: "switch", help: "Report cached_tokens in usage" },
  "reasoning-field": {
    kind: "value",
    value: "NAME",
    read: oneOf("reasoning", "reasoning_content", "both"),
    help: "Where thoughts go: reasoning (default), reasoning_content or both",
  },
} as const satisfies Flags;

export async function appOf(
  models: readonly Model[],
  values: Values<typeof replyFlags>,
  service?: ServiceOptions,
): Promise<App> {
  const { createApp } = await import("../../api/app.ts");
  return createApp({
    ...service,
    models,
    version: manifest.version,
    promptTokensDetails: values["enable-prompt-tokens-details"] ?? false,
    reasoningField: values["reasoning-field"] ?? "reasoning",
  });
}
