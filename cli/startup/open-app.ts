// Creates the HTTP app over the opened models.

import type { ServiceOptions } from "../../api/app.ts";
import { boundsFor } from "../../api/http/bounds.ts";
import type { App } from "../../api/http/listen.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import manifest from "../../package.json" with { type: "json" };
import type { modelFlags } from "../flags/model-flags.ts";
import type { Values } from "../flags/parser.ts";
import { type replyFlags, replyOptions } from "../flags/reply-flags.ts";
import type { accessFlags, serverFlags } from "../flags/server-flags.ts";
import { log } from "../log.ts";
import { KeySource } from "./key-source.ts";
import { updatesAdapters } from "./open-adapters.ts";

type AppValues = Values<typeof replyFlags & typeof serverFlags & typeof accessFlags & typeof modelFlags>;

/** Whether any model may be under the priority policy. Each engine heeds its own setting. */
function readsPriority(values: AppValues): boolean {
  const perModel = JSON.stringify(values["per-model"] ?? {});
  return values["scheduling-policy"] === "priority" || /scheduling[-_]policy":"\s*priority/i.test(perModel);
}

/** With no `service` it is for a caller in this process, and nothing bounds its requests. */
export async function appOf(models: readonly ServedModel[], values: AppValues, service?: ServiceOptions): Promise<App> {
  const { createApp } = await import("../../api/app.ts");
  for (const keys of [service?.keys, service?.adminKeys]) if (keys instanceof KeySource) void keys.watch();
  const countsByKey = values["enable-key-metrics"];
  if (service && countsByKey && !values["api-key-file"]) {
    log("Warning: --enable-key-metrics counts by the names in --api-key-file, and there is no such file");
  }
  const devMode = service && /^\s*(1|true)\s*$/i.test(process.env.VLLM_SERVER_DEV_MODE ?? "");
  if (devMode) log("Warning: with VLLM_SERVER_DEV_MODE, any client may read /server_info and empty the prefix cache");
  return createApp({
    devMode,
    countsByKey,
    bounds: service && boundsFor({ requestMib: values["max-request-memory"], stallSeconds: values["stall-timeout"] }),
    readsPriority: readsPriority(values),
    updatesAdapters: service && updatesAdapters(),
    ...service,
    models,
    version: manifest.version,
    ...replyOptions(values, (warning) => log(`Warning: ${warning}`)),
  });
}
