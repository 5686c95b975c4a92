// The workloads that a GPU is timed on, with token-id prompts.
import { seededIntegers } from "../random.ts";
import { randomPrompt } from "../random-model.ts";
import type { Shape } from "../shapes.ts";
import { completions, generate, seconds, type Workload, withClients } from "../workload.ts";

type Range = readonly [least: number, most: number];

interface Traffic {
  readonly clients: number;
  readonly requests: number;
  /** The tokens that every prompt starts with, and those that follow them. */
  readonly shared: number;
  readonly prompt: Range;
  readonly output: Range;
}

const traffic: readonly (readonly [name: string, goal: number, traffic: Traffic])[] = [
  ["single", 1, { clients: 1, requests: 3, shared: 0, prompt: [128, 128], output: [192, 192] }],
  ["busy", 1.5, { clients: 32, requests: 96, shared: 0, prompt: [64, 512], output: [32, 256] }],
  ["long", 1.2, { clients: 32, requests: 48, shared: 0, prompt: [1500, 2500], output: [64, 256] }],
  ["agents", 3, { clients: 32, requests: 64, shared: 4096, prompt: [16, 64], output: [32, 96] }],
];

/** `shrink` divides the numbers of clients and requests, for a rehearsal. */
export function gpuWorkloads(shape: Shape, shrink: number): Workload[] {
  return traffic.map(([name, goal, { shared, prompt, output, ...counts }], index) => {
    const [clients, requests] = [Math.ceil(counts.clients / shrink), Math.ceil(counts.requests / shrink)];
    const cells = clients * Math.ceil((shared + prompt[1] + output[1] + 1) / 256) * 256;
    const noHostCache = ["--cache-ram", "0"];
    return {
      name,
      goal,
      peerNeeds: ["-np", `${clients}`, "-c", `${cells}`],
      tunings: [noHostCache, [...noHostCache, "-bs"], ...(clients > 1 ? [[...noHostCache, "-bs", "-kvu"]] : [])],
      async run(server) {
        const between = seededIntegers(index + 1);
        const prefix = randomPrompt(shape, between, shared);
        const jobs = Array.from({ length: requests }, (_, seed) => {
          const body = { prompt: [...prefix, ...randomPrompt(shape, between, between(...prompt))], seed };
          const tokens = between(...output);
          return () => generate(server, completions, body, tokens);
        });
        return { [name]: await seconds(() => withClients(clients, jobs)) };
      },
    };
  });
}
