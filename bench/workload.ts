// What a workload is, and the pieces that workloads are made of.
import type { TimedReply } from "../cli/load/timed-reply.ts";
import type { Server } from "./server.ts";

/** Named figures, of which less is better. */
export type Figures = Readonly<Record<string, number>>;

export interface Workload {
  readonly name: string;
  /** The least ratio that the figure of the same name should reach. Any other figure is only reported. */
  readonly goal?: number;
  /** The peer's hand-tuned flags. The best of these and its defaults is what we are held to. */
  readonly tunings: readonly (readonly string[])[];
  /** Flags that the peer needs in order to take the work at all. */
  readonly peerNeeds?: readonly string[];
  run(server: Server): Promise<Figures>;
}

/** `min_p` is spelled out because the two servers' defaults differ. */
export const sampling = { temperature: 0.7, top_k: 20, top_p: 0.8, min_p: 0 } as const;

export const completions = "/v1/completions";

/** Our flags for a figure that is about the forward pass, which a text that repeats itself would flatter. */
export const noSpeculation = ["--speculative-config", '{"num_speculative_tokens": 0}'] as const;

/** The command, on ggml's own kernels and barrier. This takes the place of `--isa`, so ggml uses its widest set. */
export function withoutKernels(command: readonly string[]): string[] {
  return ["env", "PLUMBLINE_CPU_KERNELS=off", ...command];
}

/** ggml's threads spin for a while after their work, and would slow whatever is timed next. */
export const spinDownMs = 600;

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

/** Generates exactly `tokens` tokens, so that both servers do the same work. */
export async function generate(server: Server, path: string, body: object, tokens: number): Promise<TimedReply> {
  const reply = await server.stream(path, { ...sampling, ...body, max_tokens: tokens, ignore_eos: true });
  if (reply.outputTokens !== tokens) throw new Error(`Asked for ${tokens} tokens, and got ${reply.outputTokens}`);
  return reply;
}

/** With text, since a peer that has a vision tower refuses token ids. */
export async function warmUp(server: Server): Promise<void> {
  await generate(server, completions, { prompt: "Once upon a time" }, 4);
}

/** The seconds in which prompts that are sent together each get `tokens` tokens. */
export function atOnce(server: Server, prompts: readonly (readonly number[])[], tokens: number): Promise<number> {
  return seconds(() =>
    Promise.all(prompts.map((prompt, seed) => generate(server, completions, { prompt, seed }, tokens))),
  );
}
