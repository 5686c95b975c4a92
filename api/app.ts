import { openai } from "./openai/dialect.ts";
import type { AppOptions } from "./route.ts";
import { type App, createRouter } from "./router.ts";
import { createRoutes } from "./routes.ts";

export type { App, AppOptions };

export function createApp(options: AppOptions): App {
  return createRouter(createRoutes(options), openai);
}
