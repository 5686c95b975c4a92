// Prefill, decode, start time and memory on random weights in the shapes of large models, against llama-server.
import { execFileSync } from "node:child_process";
import { seededIntegers } from "../cli/load/random.ts";
import { type Contestants, median, ratioCells, takeTurns, withSpread } from "./compare.ts";
import { cores } from "./machine.ts";
import { runProgram } from "./program.ts";
import { bytesPerToken, randomModel, randomPrompt } from "./random-model.ts";
import { type Server, withServer } from "./server.ts";
import { gptOss20b, type Precision, type Shape, shapes, shortened } from "./shapes.ts";
import { atOnce, completions, generate, noSpeculation, warmUp, withoutKernels } from "./workload.ts";

export const largeModels: Readonly<Record<string, readonly [Shape, Precision]>> = {
  "4b-bf16": [shapes["4B"], "BF16"],
  "4b-q8_0": [shapes["4B"], "Q8_0"],
  "4b-q4_k": [shapes["4B"], "Q4_K_M"],
  "4b-q4_0": [shapes["4B"], "Q4_0"],
  "4b-nvfp4": [shapes["4B"], "NVFP4"],
  experts: [gptOss20b, "MXFP4"],
};

/** A quarter of gpt-oss-20b, which fits in memory beside its repacked copy. */
const expertLayers = 6;
const [promptTokens, streams, streamTokens, singleTokens] = [128, 8, 8, 16];
const [ratioGoal, bandwidthGoal] = [2, 0.85];
/** With its default context, the peer would spend its start and its memory on a KV cache that is never used here. */
const peerFlags = ["-np", `${streams}`, "-c", "2048", "-kvu", "--cache-ram", "0"];

type Figure = "start" | "memory" | "prefill" | "streams" | "token" | "bandwidth";
type Measured = Partial<Record<Figure, number>>;

async function footprint(server: Server): Promise<Measured> {
  await warmUp(server);
  return { start: server.startSeconds, memory: server.memoryBytes("RssAnon") / 1e9 };
}

async function speeds(server: Server, shape: Shape): Promise<Measured> {
  const between = seededIntegers(1);
  const prompts = (count: number, length: number): number[][] =>
    Array.from({ length: count }, () => randomPrompt(shape, between, length));
  const prefill = await atOnce(server, prompts(1, promptTokens), 1);
  const together = await atOnce(server, prompts(streams, 1), streamTokens);
  const { arrivals } = await generate(server, completions, { prompt: prompts(1, 1)[0], seed: 0 }, singleTokens);
  const decoding = ((arrivals.at(-1) ?? Number.NaN) - (arrivals[0] ?? Number.NaN)) / 1000;
  return { prefill, streams: together, token: decoding / (singleTokens - 1) };
}

/** One start of a server gives all of its figures. `layers` shortens the model, for a quick look. */
export async function largeModelTable(
  [whole, precision]: readonly [Shape, Precision],
  contestants: (path: string) => Contestants,
  runs: number,
  layers: number = whole.experts ? expertLayers : whole.layers,
): Promise<string> {
  const shape = shortened(whole, layers);
  const path = await randomModel(shape, precision);
  const { ours, peer } = contestants(path);
  const plain = [...ours, ...noSpeculation];
  // So that the first to start does not pay for the disk.
  execFileSync("cat", [path], { stdio: "ignore" });
  const all = async (server: Server): Promise<Measured> => ({
    ...(await footprint(server)),
    ...(await speeds(server, shape)),
  });
  const [memory, own, other, stock] = await takeTurns<Measured>(runs, [
    () => ({ bandwidth: runProgram("bandwidth", cores) }),
    () => withServer(plain, all),
    () => withServer([...peer, ...peerFlags], all),
    () => withServer(withoutKernels(plain), footprint),
  ]);
  const series = (of: readonly Measured[] | undefined, figure: Figure): number[] =>
    of?.flatMap((run) => run[figure] ?? []) ?? [];
  const row = (label: string, figure: Figure, goal?: number): string => {
    const cells = [own, stock, other].map((of) => series(of, figure)).map((each) => withSpread(each));
    const ratio = median(series(other, figure)) / median(series(own, figure));
    return `| ${[label, ...cells, ...ratioCells(ratio, goal)].join(" | ")} |`;
  };
  const [bytes, bandwidth] = [bytesPerToken(shape, precision), series(memory, "bandwidth")];
  const [share = 0, peerShare = 0] = [own, other].map((of) => bytes / median(series(of, "token")) / median(bandwidth));
  const percent = (part: number): string => `${Math.round(100 * part)}%`;
  return [
    `${shape.name} in ${precision}, random weights. We run with no speculation, and the peer with \`${peerFlags.join(" ")}\`.\n`,
    "| Figure | Plumbline | With kernels off | Peer | Ratio | Goal |",
    "|---|---:|---:|---:|---:|---:|",
    row(`Prefill of ${promptTokens} tokens, s`, "prefill", ratioGoal),
    row(`${streams} streams of ${streamTokens} tokens, s`, "streams", ratioGoal),
    row("One stream, s a token", "token"),
    row("Start, s", "start"),
    row("Private memory after one request, GB", "memory"),
    `\nA token reads ${(bytes / 1e9).toFixed(2)} GB of weights, and a plain read of memory runs at ` +
      `${withSpread(bandwidth.map((rate) => rate / 1e9))} GB/s. One stream reaches **${percent(share)}** of that ` +
      `(goal ${percent(bandwidthGoal)}${share < bandwidthGoal ? ", missed" : ""}), and the peer ${percent(peerShare)}.`,
  ].join("\n");
}
