// The list of every route.

import { devRoutes } from "./admin/dev-routes.ts";
import { healthRoutes } from "./admin/health-routes.ts";
import { invocationsRoute } from "./admin/invocations.ts";
import { adminModelRoutes } from "./admin/model-routes.ts";
import { openapiRoute } from "./admin/openapi.ts";
import { type Operations, serviceRoutes } from "./admin/routes.ts";
import { anthropicRoutes } from "./anthropic/routes.ts";
import { audioRoutes } from "./audio/routes.ts";
import { cohereRoutes } from "./cohere/routes.ts";
import { embeddingRoutes } from "./embeddings/routes.ts";
import type { AppOptions, Route } from "./http/route.ts";
import { adapterRoutes } from "./openai/adapter-routes.ts";
import { chatRoutes } from "./openai/chat-route.ts";
import { completionRoutes } from "./openai/completion-route.ts";
import { modelRoutes } from "./openai/model-routes.ts";
import { renderRoutes } from "./openai/render-routes.ts";
import { tokenizerRoutes } from "./openai/tokenizer-routes.ts";
import { responsesRoutes } from "./responses/routes.ts";

/** A new dialect adds its entry here, and nothing else outside its folder. */
const GROUPS: readonly ((options: AppOptions, operations: Operations) => Route[])[] = [
  chatRoutes,
  completionRoutes,
  modelRoutes,
  adapterRoutes,
  adminModelRoutes,
  healthRoutes,
  serviceRoutes,
  (options, { devMode }) => (devMode ? devRoutes(options) : []),
  tokenizerRoutes,
  renderRoutes,
  responsesRoutes,
  anthropicRoutes,
  cohereRoutes,
  embeddingRoutes,
  audioRoutes,
];

export function createRoutes(options: AppOptions, operations: Operations): Route[] {
  const routes = GROUPS.flatMap((group) => group(options, operations)).filter(
    ({ admin }) => !admin || operations.hasAdmin,
  );
  routes.push(invocationsRoute(routes, options));
  return [...routes, openapiRoute(routes, options.version)];
}
