// The workloads that a GPU is timed on, with token-id prompts.

import { paced, withClients } from "../../cli/load/pace.ts";
import { seededIntegers } from "../../cli/load/random.ts";
import { gaps } from "../../cli/load/statistics.ts";
import { randomPrompt } from "../random-model.ts";
import type { Server } from "../server.ts";
import type { Shape } from "../shapes.ts";
import { completions, type Figures, generate, seconds, type Workload } from "../workload.ts";

type Range = readonly [least: number, most: number];

interface Traffic {
  /** The least ratios to llama-server and to vLLM. */
  readonly goals?: readonly [number, number];
  readonly clients: number;
  readonly requests: number;
  /** The tokens that every prompt starts with, and those that follow them. */
  readonly shared?: number;
  readonly prompt: Range;
  readonly output: Range;
  /** With this, requests arrive at a fixed rate, and the figures are the 99th percentiles of their waits. */
  readonly perSecond?: number;
}

export const traffics = {
  busy: { goals: [1.5, 0.85], clients: 32, requests: 96, prompt: [64, 512], output: [32, 256] },
  crowd: { goals: [2.5, 0.85], clients: 256, requests: 512, prompt: [64, 512], output: [32, 256] },
  agents: { goals: [3, 1], clients: 32, requests: 64, shared: 4096, prompt: [16, 64], output: [32, 96] },
  long: { goals: [1.5, 0.85], clients: 32, requests: 48, prompt: [1500, 2500], output: [64, 256] },
  single: { goals: [1, 0.9], clients: 1, requests: 3, prompt: [128, 128], output: [192, 192] },
  steady: { clients: 64, requests: 120, prompt: [64, 512], output: [32, 256], perSecond: 8 },
  huge: { clients: 2, requests: 2, prompt: [32_000, 32_000], output: [64, 64] },
} as const satisfies Record<string, Traffic>;

export type TrafficName = keyof typeof traffics;

function percentile99(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(0.99 * values.length)] ?? Number.NaN;
}

async function serve(server: Server, shape: Shape, name: TrafficName): Promise<Figures> {
  const { clients, requests, shared = 0, prompt, output, perSecond }: Traffic = traffics[name];
  const between = seededIntegers(requests);
  const prefix = randomPrompt(shape, between, shared);
  const jobs = Array.from({ length: requests }, (_, seed) => {
    const body = { prompt: [...prefix, ...randomPrompt(shape, between, between(...prompt))], seed };
    const tokens = between(...output);
    return () => generate(server, completions, body, tokens);
  });
  if (perSecond === undefined) return { [name]: await seconds(() => withClients(clients, jobs)) };
  const replies = await paced(jobs, { clients: requests, dueMs: jobs.map((_, index) => (1000 * index) / perSecond) });
  const waits = replies.map(({ sentAt, arrivals }) => gaps([sentAt, ...arrivals]).map((ms) => ms / 1000));
  return {
    [`${name}, first token`]: percentile99(waits.map(([first = 0]) => first)),
    [`${name}, next token`]: percentile99(waits.flatMap((each) => each.slice(1))),
  };
}

export function gpuWorkload(shape: Shape, name: TrafficName): Workload {
  const { clients, shared = 0, prompt, output }: Traffic = traffics[name];
  const cells = clients * Math.ceil((shared + prompt[1] + output[1] + 1) / 256) * 256;
  const noHostCache = ["--cache-ram", "0"];
  return {
    name,
    peerNeeds: ["-np", `${clients}`, "-c", `${cells}`],
    tunings: [noHostCache, [...noHostCache, "-bs"], ...(clients > 1 ? [[...noHostCache, "-bs", "-kvu"]] : [])],
    run: (server) => serve(server, shape, name),
  };
}

export function goalsOf(name: TrafficName): Traffic["goals"] {
  return (traffics[name] as Traffic).goals;
}
