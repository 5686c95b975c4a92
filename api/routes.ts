import { anthropicRoutes } from "./anthropic/routes.ts";
import { cohereRoutes } from "./cohere/routes.ts";
import { chatRoutes } from "./openai/chat-route.ts";
import { completionRoutes } from "./openai/completion-route.ts";
import { serverRoutes } from "./openai/server-routes.ts";
import { tokenizerRoutes } from "./openai/tokenizer-routes.ts";
import { openapiRoute } from "./openapi.ts";
import { responsesRoutes } from "./responses/routes.ts";
import type { AppOptions, Route } from "./route.ts";

/** A new dialect adds its entry here, and nothing else outside its folder. */
const GROUPS: readonly ((options: AppOptions) => Route[])[] = [
  chatRoutes,
  completionRoutes,
  serverRoutes,
  tokenizerRoutes,
  responsesRoutes,
  anthropicRoutes,
  cohereRoutes,
];

export function createRoutes(options: AppOptions): Route[] {
  const routes = GROUPS.flatMap((group) => group(options));
  return [...routes, openapiRoute(routes, options.version)];
}
