import * as z from "zod";
import { ApiError } from "../api-error.ts";
import { type AppOptions, type Route, route } from "../route.ts";
import { findModel, type Served, servedModels } from "../served-models.ts";
import { unixSeconds } from "../stamps.ts";
import { openai } from "./dialect.ts";

const ModelCard = z
  .object({
    id: z.string(),
    object: z.literal("model"),
    created: z.int(),
    owned_by: z.string(),
    max_model_len: z.int().meta({ description: "The context length, in tokens." }),
  })
  .meta({ id: "Model" });

export function serverRoutes({ models, version }: AppOptions): Route[] {
  const created = unixSeconds();
  const card = ({ model, name }: Served): z.output<typeof ModelCard> => ({
    id: name,
    object: "model",
    created,
    owned_by: "plumbline",
    max_model_len: model.contextLength,
  });
  return [
    route({
      method: "GET",
      path: "/v1/models",
      summary: "List the served models",
      dialect: openai,
      answer: z.object({ object: z.literal("list"), data: z.array(ModelCard) }),
      handle: async () => ({ object: "list" as const, data: servedModels(models).map(card) }),
    }),
    route({
      method: "GET",
      path: "/v1/models/{model}",
      summary: "Describe one served model",
      dialect: openai,
      answer: ModelCard,
      handle: async (_, { parameter }) => card(findModel(models, parameter)),
    }),
    route({
      method: "GET",
      path: "/health",
      summary: "200 while every model's engine is up, and otherwise 503",
      dialect: openai,
      answer: z.object({ status: z.literal("ok") }),
      async handle() {
        const down = models.find((model) => !model.healthy);
        if (down) throw new ApiError(503, `The engine for ${down.names[0]} is down. The server's log says why.`);
        return { status: "ok" as const };
      },
    }),
    route({
      method: "GET",
      path: "/version",
      summary: "The server's version",
      dialect: openai,
      answer: z.object({ version: z.string() }),
      handle: async () => ({ version }),
    }),
  ];
}
