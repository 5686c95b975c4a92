// The GPU check's parts on speed: our two paths against llama-server, and the paged one against vLLM.
import { rmSync } from "node:fs";
import { measure, median, ratioCells, withSpread } from "../compare.ts";
import { randomModel, randomModelPath } from "../random-model.ts";
import { gptOss20b, type Precision, qwen36, type Shape, shapes } from "../shapes.ts";
import type { Figures, Workload } from "../workload.ts";
import { type Ledger, resultOf } from "./ledger.ts";
import { pagedVerdict, type Setup } from "./setup.ts";
import { vllmCommand, writeConfig } from "./vllm.ts";
import { goalsOf, gpuWorkload, type TrafficName, traffics } from "./workloads.ts";

export interface TimingOptions {
  readonly runs: number;
  readonly only?: readonly string[];
  /** vLLM's executable. */
  readonly vllm?: string;
}

type Subject = readonly [Shape, Precision, readonly TrafficName[]];
type Contestant = readonly [name: string, command: (model: string) => string[]];

const all = Object.keys(traffics) as TrafficName[];
const subjects: readonly Subject[] = [
  [shapes["8B"], "BF16", all],
  [gptOss20b, "MXFP4", ["busy", "agents"]],
  [qwen36, "Q8_0", ["busy", "agents"]],
  [shapes["8B"], "Q8_0", all],
  [shapes["0.6B"], "BF16", all],
  [shapes["0.6B"], "Q8_0", all],
];
/** Its forward pass costs next to nothing, so on the CPU it shows each server's own overhead, as a GPU would. */
const rehearsal: Subject = [shapes.tiny, "Q8_0", all];
const rehearsalGoal = 1.2;

/** In a rehearsal both of ours run on the CPU, and only one is timed. */
function ours(setup: Setup, paths: readonly ("paged" | "stock")[]): Contestant[] {
  if (setup.rehearses) return [["ours", (model) => setup.serving(model, "cpu")]];
  return paths.map((path) => [path, (model) => setup.serving(model, path)]);
}

/** Each contestant's runs. They take turns, and each is started afresh. */
async function timeAll(
  ledger: Ledger,
  label: string,
  [shape, precision]: Subject,
  workload: Workload,
  runs: number,
  contestants: readonly Contestant[],
): Promise<Figures[][]> {
  const results = contestants.map((): Figures[] => []);
  for (let run = 1; run <= runs; run++) {
    for (const [index, [name, command]] of contestants.entries()) {
      const checked: Workload = {
        ...workload,
        run: (server) => {
          if (name === "paged") pagedVerdict(server.log());
          return workload.run(server);
        },
      };
      const key = `${label}, ${shape.name} ${precision}, ${workload.name}, ${name}, run ${run}`;
      const outcome = await ledger.once(key, async () =>
        measure(command(await randomModel(shape, precision)), checked),
      );
      const figures = resultOf(outcome);
      if (figures !== undefined) results[index]?.push(figures);
      // A peer may lack the memory for one of its tunings.
      else if (outcome !== undefined && !name.startsWith("-")) process.exitCode = 1;
    }
  }
  return results;
}

async function table(
  setup: Setup,
  ledger: Ledger,
  options: TimingOptions,
  rival: 0 | 1,
  contestantsFor: (subject: Subject, workload: Workload) => [Contestant[], Contestant[]],
): Promise<string[]> {
  const lines = [
    "| Model | Workload | Ours, s | Stock path, s | Peer at its best, s | Its flags | Ratio | Goal |",
    "|---|---|---:|---:|---:|---|---:|---:|",
  ];
  for (const subject of setup.rehearses ? [rehearsal] : subjects) {
    const [shape, precision, names] = subject;
    for (const name of names.filter((each) => options.only?.includes(each) ?? true)) {
      const workload = gpuWorkload(shape, name);
      const [own, peers] = contestantsFor(subject, workload);
      const results = await timeAll(ledger, ["llama-server", "vLLM"][rival] ?? "", subject, workload, options.runs, [
        ...own,
        ...peers,
      ]);
      for (const figure of Object.keys(results[0]?.[0] ?? {})) {
        const series = results.map((runs) => runs.map((figures) => figures[figure] ?? Number.NaN));
        const times = series.slice(own.length).map((values) => median(values) || Number.POSITIVE_INFINITY);
        const best = times.indexOf(Math.min(...times));
        const [first = [], peer = []] = [series[0], series[own.length + best]];
        const goal = setup.rehearses
          ? (rival === 0 && goalsOf(name) && rehearsalGoal) || undefined
          : goalsOf(name)?.[rival];
        const cells = [
          withSpread(first),
          own.length > 1 ? withSpread(series[1] ?? []) : "",
          withSpread(peer),
          `\`${peers[best]?.[0]}\``,
        ];
        const ratio = peer.length > 0 ? ratioCells(median(peer) / median(first), goal) : ["not run", ""];
        lines.push(`| ${[`${shape.name} ${precision}`, figure, ...cells, ...ratio].join(" | ")} |`);
      }
    }
    // Together they would need 90 GB of disk.
    if (ledger.left === 0 && !setup.rehearses) rmSync(randomModelPath(shape, precision), { force: true });
  }
  return lines;
}

export async function againstLlamaServer(setup: Setup, ledger: Ledger, options: TimingOptions): Promise<string[]> {
  // A measurement of its own, since it takes minutes.
  await ledger.once("llama-server's build", () => setup.peer("").length);
  return table(setup, ledger, options, 0, (_, { peerNeeds = [], tunings }) => [
    ours(setup, ["paged", "stock"]),
    tunings.map((flags) => [flags.join(" "), (model) => [...setup.peer(model), ...peerNeeds, ...flags]]),
  ]);
}

export async function againstVllm(setup: Setup, ledger: Ledger, options: TimingOptions): Promise<string[]> {
  const { vllm } = options;
  if (vllm === undefined && !setup.rehearses)
    return ["Not run: vLLM is too large to pack. Name its executable with --vllm."];
  return table(setup, ledger, options, 1, ([shape, precision]) => {
    if (vllm !== undefined) return [ours(setup, ["paged"]), [["defaults", () => vllmCommand(vllm, shape, precision)]]];
    writeConfig(shape);
    return [ours(setup, ["paged"]), [["our own server stands in", (model) => setup.serving(model, "cpu")]]];
  });
}
