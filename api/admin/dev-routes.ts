// The routes that vLLM has only under VLLM_SERVER_DEV_MODE: /server_info and /reset_prefix_cache.

import { availableParallelism, cpus, release, totalmem } from "node:os";
import * as z from "zod";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { validate } from "../http/validate.ts";
import { openai } from "../openai/dialect.ts";
import { cacheConfig } from "./cache-config.ts";

const Settings = z.record(z.string(), z.unknown());
type Settings = z.output<typeof Settings>;
const InfoQuery = z.object({ config_format: z.enum(["text", "json"]).default("text") });

/** What the engine settled on. No flag or variable is echoed, so no key or token can be. */
function configOf({ names, family, contextLength, engine: { facts } }: ServedModel): Settings {
  const { cache, seat } = facts ?? {};
  return {
    model_config: { served_model_name: names, max_model_len: contextLength, family },
    cache_config: cache && { ...cacheConfig(cache), swap_space_bytes: cache.swapBytes },
    scheduler_config: cache && { max_num_seqs: cache.sequences, max_num_batched_tokens: cache.batchTokens },
    device_config: seat && { gpus: seat.gpus, offloaded: seat.offload > 0, paged_attention: seat.paged ?? false },
  };
}

function serverInfo({ models, version, traffic, bounds, updatesAdapters = false }: AppOptions): Route {
  return route({
    method: "GET",
    path: "/server_info",
    query: InfoQuery,
    summary: "The sizes and limits that the server runs with, and its machine",
    dialect: openai,
    answer: z.object({ vllm_config: z.union([z.string(), Settings]), vllm_env: Settings, system_env: Settings }),
    async handle(_, { query }) {
      const configs = models.map(configOf);
      const limits = { max_num_queued_reqs: traffic.most, max_request_memory_bytes: bounds.requestBytes };
      const config = { ...configs[0], models: configs, limits };
      return {
        vllm_config: validate(InfoQuery, query).config_format === "json" ? config : JSON.stringify(config),
        vllm_env: { VLLM_SERVER_DEV_MODE: true, VLLM_ALLOW_RUNTIME_LORA_UPDATING: updatesAdapters },
        system_env: {
          plumbline_version: version,
          os: `${process.platform} ${release()} ${process.arch}`,
          cpu_info: `${cpus()[0]?.model}, ${availableParallelism()} threads`,
          memory_bytes: totalmem(),
        },
      };
    },
  });
}

export const devRoutes = (options: AppOptions): Route[] => [
  serverInfo(options),
  route({
    method: "POST",
    path: "/reset_prefix_cache",
    summary: "Empties every model's prefix cache and swap space. Running requests go on",
    dialect: openai,
    answer: z.object({ success: z.literal(true) }),
    async handle() {
      // An engine that stops meanwhile takes its cache with it.
      await Promise.allSettled(options.models.map(({ engine }) => engine.order("reset")));
      return { success: true as const };
    },
  }),
];
