// The host's share of a step on a GPU, measured with no GPU: the real CUDA back end runs on a pretend runtime.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { root } from "../../ffi/build/steps.ts";
import { median } from "../compare.ts";
import { randomModel } from "../random-model.ts";
import { shapes } from "../shapes.ts";
import { pretendRuntime } from "./pretend-runtime.ts";

type Range = readonly [least: number, most: number];

export interface Traffic {
  readonly clients: number;
  readonly requests: number;
  readonly prompt: Range;
  readonly output: Range;
}

export interface Drive {
  readonly path: string;
  readonly paged: boolean;
  readonly traffics: readonly Traffic[];
}

export interface Step {
  readonly tokens: number;
  readonly prefills: boolean;
  /** Inside `llama_decode`, and in the whole step. */
  readonly decodeMs: number;
  readonly stepMs: number;
  readonly replayed: boolean;
  /** Of kernels, outside any replayed graph. */
  readonly launches: number;
  readonly bytesUp: number;
  readonly bytesDown: number;
}

/** The size of the cache, the GPU memory in use, and each traffic's steps. */
export function driveEngine(drive: Drive): { cells: number; bytesUsed: number; steps: Step[][] } {
  const folder = mkdtempSync(join(tmpdir(), "plumbline-cuda-"));
  try {
    const env = { ...process.env, ...pretendRuntime(join(folder, "counts")) };
    const words = [join(root, "bench/cuda/drive-engine.ts"), JSON.stringify(drive)];
    return JSON.parse(execFileSync(process.execPath, words, { env, encoding: "utf8", maxBuffer: 1 << 28 }));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const steady = (clients: number): Traffic => ({
  clients,
  requests: clients,
  prompt: [1000, 1000],
  output: [clients, clients],
});
const changing = (clients: number): Traffic => ({
  clients,
  requests: 8 * clients,
  prompt: [64, 512],
  output: [32, 256],
});

export async function cudaHostTable(): Promise<string> {
  const path = await randomModel(shapes["0.6B"], "Q8_0");
  const runs = [
    ["stock, 96 sequences of 1,000 tokens", false, steady(96)],
    ["paged, 96 sequences of 1,000 tokens", true, steady(96)],
    ["paged, 248 sequences of 1,000 tokens", true, steady(248)],
    ["paged, 32 clients come and go", true, changing(32)],
    ["paged, 248 clients come and go", true, changing(248)],
  ] as const;
  const lines = runs.map(([name, paged, traffic]) => {
    const [all = []] = driveEngine({ path, paged, traffics: [traffic] }).steps;
    const isSteady = traffic.requests === traffic.clients;
    const steps = all.filter(({ prefills, tokens }) => !prefills && (!isSteady || tokens === traffic.clients));
    const middle = (field: "decodeMs" | "stepMs" | "bytesUp"): number => median(steps.map((step) => step[field]));
    const replays = steps.filter(({ replayed }) => replayed).length / steps.length;
    const down = Math.max(...all.map(({ bytesDown }) => bytesDown));
    const judged = (cell: string, meets: boolean): string => {
      if (!paged || meets) return cell;
      process.exitCode = 1;
      return `${cell}, missed`;
    };
    const cells = [
      name,
      `${steps.length} of ${all.length}`,
      judged(middle("decodeMs").toFixed(2), !isSteady || middle("decodeMs") <= 1),
      // The host's sampler would be timed on rows of zeros.
      paged ? middle("stepMs").toFixed(2) : "",
      judged(`${Math.floor(100 * replays)}%`, replays >= 0.9),
      (middle("bytesUp") / 1000).toFixed(0),
      judged((down / 1000).toFixed(0), down < 64_000),
    ];
    return `| ${cells.join(" | ")} |`;
  });
  return [
    `The shape of ${shapes["0.6B"].name}, Q8_0. Medians of the decode steps. Goals for the paged path: 1 ms for a steady batch, 90%, 64 KB.\n`,
    "| Path and load | Decode steps | In `llama_decode`, ms | Whole step, ms | Replayed | KB up | Most KB down |",
    "|---|---:|---:|---:|---:|---:|---:|",
    ...lines,
  ].join("\n");
}
