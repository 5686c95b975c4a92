// Runs a workload on our server and on the peer in turns, and makes a table's rows of the ratios.
import { withServer } from "./server.ts";
import { type Figures, generate, type Workload } from "./workload.ts";

/** The commands that start the two servers on one model, less `--port`. */
export interface Contestants {
  readonly ours: readonly string[];
  readonly peer: readonly string[];
}

/** One figure of a workload: every run of ours, of the peer's defaults, and of its best flags. */
export interface Result {
  readonly name: string;
  readonly goal: number | undefined;
  readonly ours: readonly number[];
  readonly defaults: readonly number[];
  readonly tuned: readonly number[];
  readonly tuning: readonly string[];
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? Number.NaN) + (sorted[sorted.length >> 1] ?? Number.NaN)) / 2;
}

function measure(command: readonly string[], workload: Workload): Promise<Figures> {
  return withServer(command, async (server) => {
    await generate(server, "/v1/completions", { prompt: [300, 301, 302, 303] }, 4);
    return workload.run(server);
  });
}

/** Takes turns between the servers, each freshly started, so that a drift in the machine's speed falls on both. */
export async function compare({ ours, peer }: Contestants, workload: Workload, runs: number): Promise<Result[]> {
  const tunings = [[], ...workload.tunings];
  const commands = [ours, ...tunings.map((flags) => [...peer, ...(workload.peerNeeds ?? []), ...flags])];
  const figures = commands.map((): Figures[] => []);
  for (let run = 0; run < runs; run++) {
    for (const [index, command] of commands.entries()) figures[index]?.push(await measure(command, workload));
  }
  const series = (index: number, name: string): number[] => figures[index]?.map((run) => run[name] ?? Number.NaN) ?? [];
  const names = Object.keys(figures[0]?.[0] ?? {});
  // The workload's first figure decides which flags are the peer's best.
  const scores = tunings.map((_, index) => median(series(index + 1, names[0] ?? "")));
  const best = scores.indexOf(Math.min(...scores));
  return names.map((name) => ({
    name,
    goal: workload.goals[name],
    ours: series(0, name),
    defaults: series(1, name),
    tuned: series(best + 1, name),
    tuning: tunings[best] ?? [],
  }));
}

function withSpread(values: readonly number[]): string {
  const middle = median(values);
  const spread = (Math.max(...values) - Math.min(...values)) / 2 / middle;
  return `${middle.toPrecision(3)}${values.length > 1 ? ` ±${Math.round(spread * 100)}%` : ""}`;
}

export const tableHead: string = [
  "| Workload | Plumbline, s | Peer tuned, s | Its flags | Ratio | Goal | Peer defaults, s | Ratio to defaults |",
  "|---|---:|---:|---|---:|---:|---:|---:|",
].join("\n");

export function tableRow({ name, goal, ours, defaults, tuned, tuning }: Result): string {
  const [ratio, toDefaults] = [median(tuned) / median(ours), median(defaults) / median(ours)];
  const cells = [
    name,
    withSpread(ours),
    withSpread(tuned),
    tuning.length > 0 ? `\`${tuning.join(" ")}\`` : "defaults",
    `**${ratio.toFixed(2)}x**`,
    goal === undefined ? "" : `${goal}x${ratio < goal ? ", missed" : ""}`,
    withSpread(defaults),
    `${toDefaults.toFixed(2)}x`,
  ];
  return `| ${cells.join(" | ")} |`;
}
