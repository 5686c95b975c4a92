// The health checks: /health, SageMaker's /ping, and /health_generate.

import * as z from "zod";
import { ApiError } from "../http/api-error.ts";
import { type AppOptions, type Dialect, type Route, route } from "../http/route.ts";
import { shuttingDown } from "../http/traffic.ts";
import { validate } from "../http/validate.ts";
import { openai } from "../openai/dialect.ts";
import { ForwardProbes } from "./forward-probe.ts";

const Healthy = z.object({ status: z.literal("ok") });
const NotReady = z.object({ status: z.literal("not_ready"), reason: z.string(), message: z.string() });
const ProbeQuery = z.object({ timeout_s: z.coerce.number().positive().default(20) });
/** A timer cannot be set for any length of time. */
const LONGEST_WAIT_SECONDS = 3600;

/** vLLM's body for a probe that fails. */
const readiness: Dialect<typeof NotReady> = {
  envelope: NotReady,
  error: ({ code, reason, message }) => ({
    status: "not_ready",
    reason: code ?? (reason === "engine_unavailable" ? "engine_dead" : reason),
    message,
  }),
};

export function healthRoutes({ models, traffic }: AppOptions): Route[] {
  const probes = new ForwardProbes();

  async function health(): Promise<z.output<typeof Healthy>> {
    if (traffic.phase !== "open") throw shuttingDown();
    const down = models.find((model) => !model.healthy);
    if (down) throw new ApiError(503, `The engine for ${down.names[0]} is down. The server's log says why.`);
    return { status: "ok" };
  }

  const check = { dialect: openai, probe: "public", answer: Healthy, handle: health } as const;
  return [
    route({
      ...check,
      method: "GET",
      path: "/health",
      summary: "200 while every model's engine is up and the server takes requests, and otherwise 503",
    }),
    route({ ...check, method: "GET", path: "/ping", summary: "/health, under SageMaker's name" }),
    route({ ...check, method: "POST", path: "/ping", summary: "/health, under SageMaker's name" }),
    route({
      ...check,
      method: "GET",
      path: "/health_generate",
      query: ProbeQuery,
      summary: "As /health, but each model that is loaded must also run",
      dialect: readiness,
      async handle(_, { query }) {
        const seconds = Math.min(validate(ProbeQuery, query).timeout_s, LONGEST_WAIT_SECONDS);
        await health();
        const loaded = models.filter(({ idle }) => !idle);
        await Promise.all(
          loaded.map((model) =>
            probes.check(model, seconds).catch((error: unknown) => {
              // A model that was removed meanwhile has lost its engine on purpose.
              if (models.includes(model)) throw error;
            }),
          ),
        );
        return health();
      },
    }),
  ];
}
