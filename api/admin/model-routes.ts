// The routes under /admin/models, which add and remove models while the server runs.

import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { JsonObject } from "../../common/json.ts";
import { SetupError } from "../../common/setup-error.ts";
import { ADAPTER_NAME } from "../../engine/frontend/adapters.ts";
import { type CatalogueEntry, OrderRefused } from "../../engine/frontend/catalogue.ts";
import { modelNamed } from "../common/find-model.ts";
import { ApiError, invalid, quoted } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { shuttingDown } from "../http/traffic.ts";
import { validate } from "../http/validate.ts";
import { openai } from "../openai/dialect.ts";

const DRAIN_SECONDS = 600;

const name = z.string().trim().regex(ADAPTER_NAME, "Expected a name of 1 to 256 characters, with no comma.");

const Order = z
  .object({
    model: z
      .string()
      .trim()
      .regex(/^[^\p{Cc}\p{Cs}]{1,4096}$/u, "Expected a path or a name on the hub, on one line.")
      .meta({ description: "A path under --allowed-model-folders, or a hub name of --allowed-model-owners." }),
    served_model_name: z
      .union([name, z.array(name).min(1).max(64)])
      .optional()
      .meta({ description: "The names that requests use. Default: `model` as given." }),
    flags: z.record(z.string(), z.unknown()).optional().meta({ description: 'Such as {"max-model-len": 8192}.' }),
  })
  .catchall(z.unknown().refine(() => false, "There is no such field. Send model, served_model_name and flags."));

const Entry = z
  .object({
    model: z.string(),
    served_model_name: z.array(z.string()),
    state: z.enum(["loading", "ready", "idle", "down", "draining"]),
  })
  .meta({ id: "AdminModel" });

const Removal = z.object({
  timeout: z.coerce
    .number()
    .min(0)
    .max(86_400)
    .default(DRAIN_SECONDS)
    .meta({ description: "The seconds that its requests may run on." }),
});

const entry = ({ source, names, state }: CatalogueEntry): z.output<typeof Entry> => ({
  model: source,
  served_model_name: [...names],
  state,
});

function explain(error: unknown): unknown {
  if (error instanceof SetupError) return new ApiError(400, error.message, { code: "model_not_loaded" });
  if (!(error instanceof OrderRefused)) return error;
  const [status, field] = error.code === "model_not_allowed" ? [403, "model"] : [409, "served_model_name"];
  return new ApiError(status, error.message, { path: [field], code: error.code });
}

export function adminModelRoutes({ models, catalogue, traffic }: AppOptions): Route[] {
  if (!catalogue) return [];
  const common = { path: "/admin/models", dialect: openai, admin: true } as const;
  return [
    route({
      ...common,
      method: "GET",
      summary: "List the models, with those that are loading or draining",
      answer: z.object({ models: z.array(Entry) }),
      handle: async () => ({ models: catalogue.entries.map(entry) }),
    }),
    route({
      ...common,
      method: "POST",
      summary: "Load a model. It answers once the model is served, and the load goes on if the client leaves",
      body: Order,
      answer: Entry,
      async handle({ model, served_model_name: names, flags }, { caller }) {
        caller.prepared();
        const order = {
          source: model,
          names: typeof names === "string" ? [names] : names,
          flags: flags as JsonObject | undefined,
        };
        try {
          return entry(await catalogue.add(order));
        } catch (error) {
          throw traffic.phase === "open" ? explain(error) : shuttingDown();
        }
      },
    }),
    route({
      ...common,
      method: "DELETE",
      path: "/admin/models/{model}",
      summary: "Stop serving a model. It answers once the model's requests have finished, and its memory is free",
      query: Removal,
      answer: z.object({
        served_model_name: z.array(z.string()),
        state: z.literal("removed"),
        requests_ended: z.int(),
      }),
      async handle(_, { parameter, query }) {
        const { timeout } = validate(Removal, query);
        const isLoading = catalogue.entries.some(
          ({ names, state }) => state === "loading" && names.includes(parameter),
        );
        if (isLoading) throw new ApiError(409, `${quoted(parameter)} is still loading.`, { code: "model_loading" });
        const { model, adapter } = modelNamed(models, parameter);
        if (adapter) throw invalid(["model"], `${quoted(parameter)} is a LoRA adapter. Use /v1/unload_lora_adapter.`);
        const deadline = sleep(timeout * 1000, undefined, { ref: false });
        const ended = await catalogue.remove(model, () => traffic.drainModel(model, deadline));
        return { served_model_name: [...model.names], state: "removed" as const, requests_ended: ended };
      },
    }),
  ];
}
