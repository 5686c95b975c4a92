import { openai } from "./openai/dialect.ts";
import type { AppOptions } from "./route.ts";
import { type App, createRouter } from "./router.ts";
import { createRoutes } from "./routes.ts";

export type { App, AppOptions };

/** Far below the 30 or 60 seconds after which proxies and clients commonly give up. */
const HEARTBEAT_MS = 3000;

export function createApp(options: AppOptions): App {
  return createRouter(createRoutes(options), openai, options.heartbeatMs ?? HEARTBEAT_MS);
}
