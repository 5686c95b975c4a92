// Creates the HTTP app over the opened models.

import type { ServiceOptions } from "../../api/app.ts";
import type { App } from "../../api/http/listen.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import manifest from "../../package.json" with { type: "json" };
import type { Values } from "../flags/parser.ts";
import type { replyFlags } from "../flags/reply-flags.ts";

export async function appOf(
  models: readonly ServedModel[],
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
