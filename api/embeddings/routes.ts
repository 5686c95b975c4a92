// The list of the routes of pooling models.

import { cohere } from "../cohere/dialect.ts";
import type { AppOptions, Route } from "../http/route.ts";
import { openai } from "../openai/dialect.ts";
import { classifyRoute } from "./classify-route.ts";
import { cohereEmbedRoute } from "./cohere-route.ts";
import { embedRoute } from "./embed-route.ts";
import { poolingRoute } from "./pooling-route.ts";
import { rerankRoute } from "./rerank-route.ts";
import { scoreRoute } from "./score-route.ts";

export const embeddingRoutes = (options: AppOptions): Route[] => [
  embedRoute(options),
  cohereEmbedRoute(options),
  classifyRoute(options),
  poolingRoute(options),
  rerankRoute(options, "/rerank", openai),
  rerankRoute(options, "/v1/rerank", openai),
  rerankRoute(options, "/v2/rerank", cohere),
  scoreRoute(options, "/score"),
  scoreRoute(options, "/v1/score"),
];
