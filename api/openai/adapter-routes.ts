// vLLM's POST /v1/load_lora_adapter and /v1/unload_lora_adapter.

import * as z from "zod";
import { SetupError } from "../../common/setup-error.ts";
import { ADAPTER_NAME } from "../../engine/frontend/adapters.ts";
import { NoAdapter } from "../../models/adapters/faults.ts";
import { ApiError, invalid, quoted } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { openai } from "./dialect.ts";

const name = z.string().trim().regex(ADAPTER_NAME, "Expected a name of 1 to 256 characters, with no comma.");

const Load = z.object({
  lora_name: name,
  lora_path: z.string().trim().min(1).max(4096).meta({ description: "A PEFT folder, a GGUF file or a hub name." }),
  load_inplace: z.boolean().nullish().meta({ description: "Whether to replace an adapter of the same name." }),
  base_model_name: z.string().max(4096).nullish().meta({ description: "Chooses among several served models." }),
});

const text = { method: "POST", dialect: openai, answer: z.string(), textType: "text/plain; charset=utf-8" } as const;

/** They read any path on the server, so they exist only if the operator has allowed it. */
export function adapterRoutes({ models, catalogue, updatesAdapters }: AppOptions): Route[] {
  const basesNow = () => models.flatMap(({ names, adapters }) => (adapters ? [{ names, adapters }] : []));
  if (!updatesAdapters || (basesNow().length === 0 && !catalogue)) return [];
  let last: Promise<unknown> = Promise.resolve();
  /** One change at a time, in order of arrival. That also bounds the memory of conversions. */
  const inTurn = (change: () => Promise<string>): Promise<string> => {
    const done = last.then(change);
    last = done.catch(() => {});
    return done;
  };

  async function load({ lora_name: name, lora_path: path, ...body }: z.output<typeof Load>): Promise<string> {
    if (models.some(({ names }) => names.includes(name))) {
      throw invalid(["lora_name"], `${quoted(name)} is the name of a model. Choose another.`);
    }
    const bases = basesNow();
    const owner = bases.find(({ adapters }) => adapters.all.some((adapter) => adapter.name === name));
    if (owner && !body.load_inplace) {
      const advice = "To replace it, set load_inplace to true.";
      throw invalid(["lora_name"], `The lora adapter ${quoted(name)} has already been loaded. ${advice}`);
    }
    const base = body.base_model_name ?? undefined;
    const { adapters } = bases.find(({ names }) => names.includes(base ?? "")) ?? owner ?? bases[0] ?? {};
    if (!adapters) throw invalid(["base_model_name"], "No model that is being served has --enable-lora.");
    await adapters.load({ name, path, base }).catch((error) => {
      if (!(error instanceof SetupError)) throw error;
      throw new ApiError(error instanceof NoAdapter ? 404 : 400, error.message, { path: ["lora_path"] });
    });
    if (owner?.adapters !== adapters) owner?.adapters.unload(name);
    return `Success: LoRA adapter '${name}' added successfully.`;
  }

  async function unload(name: string): Promise<string> {
    if (basesNow().some(({ adapters }) => adapters.unload(name)))
      return `Success: LoRA adapter '${name}' removed successfully.`;
    throw new ApiError(404, `The lora adapter ${quoted(name)} cannot be found.`, { path: ["lora_name"] });
  }

  return [
    route({
      ...text,
      path: "/v1/load_lora_adapter",
      summary: "Serve a LoRA adapter under a name of its own",
      body: Load,
      handle: (body, { caller }) => {
        caller.prepared();
        return inTurn(() => load(body));
      },
    }),
    route({
      ...text,
      path: "/v1/unload_lora_adapter",
      summary: "Stop serving a LoRA adapter. Its requests under way finish",
      body: z.object({ lora_name: name }),
      handle: ({ lora_name }, { caller }) => {
        caller.prepared();
        return inTurn(() => unload(lora_name));
      },
    }),
  ];
}
