// Runs a workload on our server and on the peer in turns, and makes a table's rows of the ratios.
import { withServer } from "./server.ts";
import { type Figures, type Workload, warmUp } from "./workload.ts";

/** The commands that start the two servers on one model, less `--port`. */
export interface Contestants {
  readonly ours: readonly string[];
  readonly peer: readonly string[];
}

/** One figure of a workload: every run of ours, of the peer's defaults if they were run, and of its best flags. */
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

export function measure(command: readonly string[], workload: Workload): Promise<Figures> {
  return withServer(command, async (server) => {
    await warmUp(server);
    return workload.run(server);
  });
}

/** Every result of each contestant. They alternate, so that a drift in the machine's speed falls on all. */
export async function takeTurns<T>(runs: number, contestants: readonly (() => T | Promise<T>)[]): Promise<T[][]> {
  const results = contestants.map((): T[] => []);
  for (let run = 0; run < runs; run++) {
    for (const [index, contestant] of contestants.entries()) results[index]?.push(await contestant());
  }
  return results;
}

/** Each server is freshly started for each turn. `tunedOnly` leaves out the peer's defaults if it has a tuning. */
export async function compare(
  { ours, peer }: Contestants,
  workload: Workload,
  runs: number,
  tunedOnly = false,
): Promise<Result[]> {
  const hasDefaults = !tunedOnly || workload.tunings.length === 0;
  const tunings = hasDefaults ? [[], ...workload.tunings] : workload.tunings;
  const commands = [ours, ...tunings.map((flags) => [...peer, ...(workload.peerNeeds ?? []), ...flags])];
  const figures = await takeTurns(
    runs,
    commands.map((command) => () => measure(command, workload)),
  );
  const series = (index: number, name: string): number[] => figures[index]?.map((run) => run[name] ?? Number.NaN) ?? [];
  const names = Object.keys(figures[0]?.[0] ?? {});
  // The workload's first figure decides which flags are the peer's best.
  const scores = tunings.map((_, index) => median(series(index + 1, names[0] ?? "")));
  const best = scores.indexOf(Math.min(...scores));
  return names.map((name) => ({
    name,
    goal: name === workload.name ? workload.goal : undefined,
    ours: series(0, name),
    defaults: hasDefaults ? series(1, name) : [],
    tuned: series(best + 1, name),
    tuning: tunings[best] ?? [],
  }));
}

/** The median, and half of the range. */
export function withSpread(values: readonly number[]): string {
  if (values.length === 0) return "";
  const middle = median(values);
  const spread = (Math.max(...values) - Math.min(...values)) / 2 / middle;
  return `${middle.toPrecision(3)}${values.length > 1 ? ` ±${Math.round(spread * 100)}%` : ""}`;
}

/** A table's cells for a ratio, and for the least that it should be. */
export function ratioCells(ratio: number, goal: number | undefined): string[] {
  return [`**${ratio.toFixed(2)}x**`, goal === undefined ? "" : `${goal}x${ratio < goal ? ", missed" : ""}`];
}

export const tableHead: string = [
  "| Workload | Plumbline, s | Peer tuned, s | Its flags | Ratio | Goal | Peer defaults, s | Ratio to defaults |",
  "|---|---:|---:|---|---:|---:|---:|---:|",
].join("\n");

export function tableRow({ name, goal, ours, defaults, tuned, tuning }: Result): string {
  const cells = [
    name,
    withSpread(ours),
    withSpread(tuned),
    tuning.length > 0 ? `\`${tuning.join(" ")}\`` : "defaults",
    ...ratioCells(median(tuned) / median(ours), goal),
    withSpread(defaults),
    defaults.length > 0 ? `${(median(defaults) / median(ours)).toFixed(2)}x` : "",
  ];
  return `| ${cells.join(" | ")} |`;
}
