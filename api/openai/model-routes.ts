// GET /v1/models and /v1/models/{model}.

import * as z from "zod";
import { modelNamed, type Served, servedModels } from "../common/find-model.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { unixSeconds } from "../http/stamps.ts";
import { openai } from "./dialect.ts";

const ModelCard = z
  .object({
    id: z.string(),
    object: z.literal("model"),
    created: z.int(),
    owned_by: z.string(),
    root: z.string().optional().meta({ description: "Sent for a LoRA adapter: where it was loaded from." }),
    parent: z.string().optional().meta({ description: "Sent for a LoRA adapter: its model." }),
    max_model_len: z.int().meta({ description: "The context length, in tokens." }),
    input_modalities: z
      .array(z.enum(["text", "image"]))
      .optional()
      .meta({ description: "Sent for a model that reads images." }),
  })
  .meta({ id: "Model" });

export function modelRoutes({ models }: AppOptions): Route[] {
  const created = unixSeconds();
  const card = ({ model, name, adapter }: Served): z.output<typeof ModelCard> => ({
    id: name,
    object: "model",
    created,
    owned_by: "plumbline",
    ...(adapter && { root: adapter.root, parent: model.names[0] }),
    max_model_len: model.contextLength,
    input_modalities: model.readsImages ? ["text", "image"] : undefined,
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
      handle: async (_, { parameter }) => card(modelNamed(models, parameter)),
    }),
  ];
}
