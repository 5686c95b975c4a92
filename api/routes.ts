import { anthropicRoutes } from "./anthropic/routes.ts";
import { cohereRoutes } from "./cohere/routes.ts";
import { embeddingRoutes } from "./embeddings/routes.ts";
import { chatRoutes } from "./openai/chat-route.ts";
import { completionRoutes } from "./openai/completion-route.ts";
import { modelRoutes } from "./openai/model-routes.ts";
import { renderRoutes } from "./openai/render-routes.ts";
import { tokenizerRoutes } from "./openai/tokenizer-routes.ts";
import { openapiRoute } from "./openapi.ts";
import { responsesRoutes } from "./responses/routes.ts";
import type { AppOptions, Route } from "./route.ts";
import { serviceRoutes } from "./service/routes.ts";

/** A new dialect adds its entry here, and nothing else outside its folder. */
const GROUPS: readonly ((options: AppOptions) => Route[])[] = [
  chatRoutes,
  completionRoutes,
  modelRoutes,
  serviceRoutes,
  tokenizerRoutes,
  renderRoutes,
  responsesRoutes,
  anthropicRoutes,
  cohereRoutes,
  embeddingRoutes,
];

export function createRoutes(options: AppOptions): Route[] {
  const routes = GROUPS.flatMap((group) => group(options));
  return [...routes, openapiRoute(routes, options.version)];
}
