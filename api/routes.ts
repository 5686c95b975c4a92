import { chatRoutes } from "./openai/chat-route.ts";
import { completionRoutes } from "./openai/completion-route.ts";
import { serverRoutes } from "./openai/server-routes.ts";
import { tokenizerRoutes } from "./openai/tokenizer-routes.ts";
import type { AppOptions, Route } from "./route.ts";

/** A new dialect adds its entry here, and nothing else outside its folder. */
const GROUPS: readonly ((options: AppOptions) => Route[])[] = [
  chatRoutes,
  completionRoutes,
  serverRoutes,
  tokenizerRoutes,
];

export function createRoutes(options: AppOptions): Route[] {
  return GROUPS.flatMap((group) => group(options));
}
