// How far decode throughput falls when there are more compute threads than cores.
import { setTimeout as sleep } from "node:timers/promises";
import { median, takeTurns, withSpread } from "./compare.ts";
import { cores } from "./machine.ts";
import type { Prose } from "./prose.ts";
import { type Server, withServer } from "./server.ts";
import { completions, noSpeculation, sampling, seconds, withoutKernels } from "./workload.ts";

/** Time is fixed and tokens are counted, since a barrier that only spins can take seconds for a token. */
const [windowMs, limitMs] = [3000, 8000];
const largestFall = 1.5;

const cases = [
  { name: "Default", servers: 1, flags: [] },
  { name: `\`--threads ${2 * cores}\``, servers: 1, flags: ["--threads", `${2 * cores}`] },
  { name: "Two servers", servers: 2, flags: [] },
] as const;

/** Each server decodes one short stream after another, up to its first token past the window, or to the limit. */
async function throughput(servers: readonly Server[], prose: Prose): Promise<number> {
  const stream_options = { include_usage: true, continuous_usage_stats: true };
  const deadline = performance.now() + windowMs;
  let total = 0;
  const decode = async (server: Server): Promise<void> => {
    for (let seed = 0; performance.now() < deadline; seed++) {
      const body = {
        ...sampling,
        prompt: prose(seed * 50, 4),
        seed,
        max_tokens: 128,
        ignore_eos: true,
        stream_options,
      };
      let counted = 0;
      await server.stream(completions, body, ({ outputTokens: tokens = 0 }) => {
        [total, counted] = [total + tokens - counted, tokens];
        return performance.now() < deadline ? undefined : "stop";
      });
    }
  };
  const time = await seconds(() => Promise.race([Promise.all(servers.map(decode)), sleep(limitMs, 0, { ref: false })]));
  return total / time;
}

/** Starts `count` more servers. Each gets one stream, so that a step is the same work in every case. */
function measure(command: string[], count: number, prose: Prose, started: Server[] = []): Promise<number> {
  if (count === 0) return throughput(started, prose);
  return withServer(command, (server) => measure(command, count - 1, prose, [...started, server]));
}

export async function oversubscriptionTable(ours: readonly string[], prose: Prose, runs: number): Promise<string> {
  const plain = [...ours, ...noSpeculation];
  const turns = [plain, withoutKernels(plain)].flatMap((command) =>
    cases.map(
      ({ servers, flags }) =>
        () =>
          measure([...command, ...flags], servers, prose),
    ),
  );
  const rates = await takeTurns(runs, turns);
  const [on, off] = [rates.slice(0, cases.length), rates.slice(cases.length)];
  const fall = (of: number[][], index: number): number => median(of[0] ?? []) / median(of[index] ?? []);
  const cells = (of: number[][], index: number): string[] => {
    if (median(of[index] ?? []) > 0) return [withSpread(of[index] ?? []), `**${fall(of, index).toFixed(2)}x**`];
    return [`none in ${limitMs / 1000} s`, `**over ${Math.floor((median(of[0] ?? []) * limitMs) / 1000)}x**`];
  };
  const rows = cases.map(({ name }, index) => {
    const goal = index > 0 ? `at most ${largestFall}x${fall(on, index) > largestFall ? ", missed" : ""}` : "";
    return `| ${[name, ...cells(on, index), goal, ...cells(off, index)].join(" | ")} |`;
  });
  return [
    `Total decode throughput on ${cores} cores, with one stream a server and no speculation.\n`,
    "| Threads | Tokens a second | Fall | Goal | With kernels off | Fall |",
    "|---|---:|---:|---:|---:|---:|",
    ...rows,
  ].join("\n");
}
