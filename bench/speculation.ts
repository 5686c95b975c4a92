// A draft model against no speculation: how many of its guesses are accepted, and what that does to one client's speed.
import { median, takeTurns, withSpread } from "./compare.ts";
import { type Server, withServer } from "./server.ts";
import { noSpeculation, sampling, seconds, warmUp } from "./workload.ts";

const [target, draft] = ["HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"];

const questions = [
  "Write a Python function that merges two sorted lists, and explain it.",
  "Explain in a few paragraphs why the sky is blue.",
];
const manners = { Greedy: { temperature: 0 }, Sampled: sampling };
const drafting = (more: object): string[] => ["--speculative-config", JSON.stringify({ model: draft, ...more })];
const setups = { None: noSpeculation, BF16: drafting({}), Q4_0: drafting({ quantization: "q4_0" }) };

interface Outcome {
  readonly tokensPerSecond: number;
  readonly drafted: number;
  readonly accepted: number;
}

async function counts(server: Server): Promise<number[]> {
  const text = await server.get("/metrics");
  return ["draft", "accepted"].map((kind) =>
    Number(new RegExp(`^vllm:spec_decode_num_${kind}_tokens_total\\S* (\\S+)`, "m").exec(text)?.[1]),
  );
}

async function ask(server: Server, manner: object): Promise<Outcome> {
  const before = await counts(server);
  let tokens = 0;
  const time = await seconds(async () => {
    for (const content of questions) {
      const body = { messages: [{ role: "user", content }], max_tokens: 128, ...manner };
      tokens += (await server.stream("/v1/chat/completions", body)).outputTokens ?? 0;
    }
  });
  const [drafted = 0, accepted = 0] = (await counts(server)).map((count, index) => count - (before[index] ?? 0));
  return { tokensPerSecond: tokens / time, drafted: drafted / tokens, accepted: accepted / drafted };
}

export async function speculationTable(serving: (model: string) => string[], runs: number): Promise<string> {
  const both = async (server: Server): Promise<Outcome[]> => {
    await warmUp(server);
    return Array.fromAsync(Object.values(manners), (manner) => ask(server, manner));
  };
  const turns = Object.values(setups).map((flags) => () => withServer([...serving(target), ...flags], both));
  const results = await takeTurns(runs, turns);
  const rows = Object.keys(manners).flatMap((manner, column) => {
    const of = (setup: number, key: keyof Outcome): number[] =>
      results[setup]?.map((run) => run[column]?.[key] ?? 0) ?? [];
    return Object.keys(setups).map((name, setup) => {
      const ratio = median(of(setup, "tokensPerSecond")) / median(of(0, "tokensPerSecond"));
      const accepted = median(of(setup, "accepted"));
      const drafts = [
        median(of(setup, "drafted")).toFixed(2),
        Number.isNaN(accepted) ? "" : `${Math.round(100 * accepted)}%`,
      ];
      return `| ${[manner, name, withSpread(of(setup, "tokensPerSecond")), ...drafts, `${ratio.toFixed(2)}x`].join(" | ")} |`;
    });
  });
  return [
    `${draft} drafts for ${target} in BF16.\n`,
    "| Reply | Draft model | Tokens a second | Drafted for each token | Accepted | Ratio |",
    "|---|---|---:|---:|---:|---:|",
    ...rows,
  ].join("\n");
}
