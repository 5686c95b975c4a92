// The routes for operators: /metrics, /load and /version.

import * as z from "zod";
import type { HttpMetrics } from "../http/http-metrics.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { openai } from "../openai/dialect.ts";

/** What only the operators' routes need of the app. */
export interface Operations {
  readonly httpMetrics: HttpMetrics;
  /** Whether there is an admin key. */
  readonly hasAdmin: boolean;
  readonly devMode?: boolean;
}

export const serviceRoutes = ({ models, traffic, version }: AppOptions, { httpMetrics }: Operations): Route[] => [
  route({
    method: "GET",
    path: "/metrics",
    summary: "Prometheus metrics, under vLLM's names",
    dialect: openai,
    probe: "public",
    answer: z.string(),
    textType: "text/plain; version=0.0.4; charset=utf-8",
    handle: async () => (await import("./metrics.ts")).metricsText(models, traffic, httpMetrics),
  }),
  route({
    method: "GET",
    path: "/load",
    summary: "How many requests are running or waiting, and how many sequences they come to",
    dialect: openai,
    probe: "keyed",
    answer: z.object({ server_load: z.int(), num_sequences: z.int() }),
    handle: async () => ({
      server_load: traffic.inFlight,
      num_sequences: models.reduce((sum, { stats }) => sum + stats.running + stats.waiting, 0),
    }),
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
