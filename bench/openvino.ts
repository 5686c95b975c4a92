// Prefill and decode against a second, optional peer: OpenVINO GenAI, on the same GGUF file.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { root, step } from "../ffi/build/steps.ts";
import { median, ratioCells, takeTurns, withSpread } from "./compare.ts";
import { cores, type InstructionSet } from "./machine.ts";
import { withServer } from "./server.ts";
import { atOnce, noSpeculation, sampling } from "./workload.ts";

const version = "2026.4.1";
/** Pinned to a release that honours OPENVINO_TELEMETRY_OPTOUT. */
const telemetryVersion = "2026.5.1";

/** Requests that are sent together, and how many tokens each generates. */
interface Burst {
  readonly prompts: readonly (readonly number[])[];
  readonly tokens: number;
}

interface Order {
  readonly path: string;
  readonly scheduler: Readonly<Record<string, number | boolean>>;
  readonly properties: Readonly<Record<string, string | number>>;
  readonly sampling: typeof sampling;
  readonly bursts: readonly Burst[];
}

const cases = [
  { name: "Prefill of 512 tokens", streams: 1, length: 512, tokens: 1 },
  ...[1, 8, 16].map((streams) => {
    return { name: `${streams} stream${streams > 1 ? "s" : ""}, 4 in and 48 out`, streams, length: 4, tokens: 48 };
  }),
];

const scheduler = { cache_size: 1, max_num_batched_tokens: 512 };
/** Its defaults, and its other precisions: the KV cache is in 8 bits by default, and inference in BF16 if there is any. */
const tunings: readonly Order["properties"][] = [{}, { KV_CACHE_PRECISION: "f16", INFERENCE_PRECISION_HINT: "f32" }];

/** A virtual environment that is made on first use. */
function install(): string {
  return step("openvino", [version, telemetryVersion], (draft) => {
    const packages = [`openvino-genai==${version}`, `openvino-telemetry==${telemetryVersion}`];
    execFileSync("python3", ["-m", "venv", draft], { stdio: "pipe" });
    execFileSync(join(draft, "bin/python"), ["-m", "pip", "install", "--quiet", ...packages], { stdio: "pipe" });
  });
}

function timeOpenVino(folder: string, { forced }: InstructionSet, order: Order): number[] {
  const env = { HOME: folder, ...(forced && { ONEDNN_MAX_CPU_ISA: "AVX2" }) };
  const options = { env, input: JSON.stringify(order), encoding: "utf8", stdio: "pipe" } as const;
  const output = execFileSync(join(folder, "bin/python"), [join(root, "bench/openvino/generate.py")], options);
  // The library writes its own progress there first.
  return JSON.parse(output.trim().split("\n").at(-1) ?? "") as number[];
}

export async function openVinoTable(
  ours: readonly string[],
  path: string,
  corpus: readonly number[],
  set: InstructionSet,
  runs: number,
): Promise<string> {
  let folder: string;
  try {
    folder = install();
  } catch (error) {
    return `Skipped OpenVINO GenAI ${version}, which could not be installed: ${(error as Error).message.trim()}`;
  }
  let used = 0;
  const cut = (length: number): number[] => Array.from({ length }, () => corpus[used++ % corpus.length] ?? 0);
  // OpenVINO compiles kernels for each new shape, so both sides first see every case briefly, with other prompts.
  const bursts = [4, Number.POSITIVE_INFINITY].flatMap((most) =>
    cases.map(({ streams, length, tokens }): Burst => {
      return { prompts: Array.from({ length: streams }, () => cut(length)), tokens: Math.min(tokens, most) };
    }),
  );
  const timeOurs = (): Promise<number[]> =>
    withServer([...ours, ...noSpeculation], async (server) => {
      const times: number[] = [];
      for (const { prompts, tokens } of bursts) times.push(await atOnce(server, prompts, tokens));
      return times;
    });
  const times = await takeTurns(runs, [
    timeOurs,
    ...tunings.map((tuning) => () => {
      const properties = { INFERENCE_NUM_THREADS: cores, ...tuning };
      return timeOpenVino(folder, set, { path, scheduler, properties, sampling, bursts });
    }),
  ]);
  const rows = cases.map(({ name }, index) => {
    const [own = [], ...peers] = times.map((each) => each.map((run) => run[cases.length + index] ?? Number.NaN));
    // In each case we are held to its best settings.
    const medians = peers.map(median);
    const best = medians.indexOf(Math.min(...medians));
    const settings = Object.entries(tunings[best] ?? {}).map(([key, value]) => `\`${key}=${value}\``);
    const cells = [withSpread(own), withSpread(peers[best] ?? []), settings.join(" ") || "defaults"];
    return `| ${[name, ...cells, ...ratioCells(Math.min(...medians) / median(own), 1)].join(" | ")} |`;
  });
  return [
    `OpenVINO GenAI ${version}'s continuous batching, called in its own process, against ours through HTTP with no ` +
      "speculation. Both sample.\n",
    "| Work | Plumbline, s | OpenVINO, s | Its properties | Ratio | Goal |",
    "|---|---:|---:|---|---:|---:|",
    ...rows,
  ].join("\n");
}
