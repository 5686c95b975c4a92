// Transcription against faster-whisper, at equal precision and with the same threads.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { llamaSource } from "../ffi/build/llama-cpp.ts";
import { buildFolder, root, step } from "../ffi/build/steps.ts";
import { median, ratioCells, takeTurns, withSpread } from "./compare.ts";
import { cores, type InstructionSet } from "./machine.ts";
import type { Prose } from "./prose.ts";
import { type Server, withServer } from "./server.ts";

const peer = "faster-whisper==1.2.1";
/** Its other needs, and those of its converter, are among the tests' own. */
const packages = [peer, "ctranslate2==4.9.5", "av==18.1.1"];
const python = process.env.PLUMBLINE_PYTHON || join(buildFolder, "python/bin/python");
const script = join(root, "bench/speech/peer.py");

/** Our float kernels compute in F32, on weights that F16 holds exactly. */
const precisions = [
  { name: "Floats", ours: [], theirs: "float32" },
  { name: "8 bits", ours: ["--quantization", "q8_0"], theirs: "int8" },
];
const sounds = { short: "17 s", long: "2 min" };

export interface Timed {
  readonly text: string;
  readonly seconds: number;
}

/** Seventeen seconds of a person reading English. */
export const recordingPath = (): string => join(llamaSource(), "tools/mtmd/test-2.mp3");

export async function transcribe(server: Server, path: string): Promise<Timed> {
  const form = new FormData();
  form.set("language", "en");
  form.set("file", new Blob([readFileSync(path)]), "sound");
  const began = performance.now();
  const { text } = (await server.post("/v1/audio/transcriptions", form)) as { text: string };
  return { text, seconds: (performance.now() - began) / 1000 };
}

const wordsIn = ({ text }: Timed): number => text.split(/\s+/).filter(Boolean).length;

export async function speechTable(
  plumbline: string,
  models: readonly string[],
  prose: Prose,
  { forced }: InstructionSet,
  runs: number,
): Promise<string> {
  const libraries = step("faster-whisper", packages, (draft) => {
    execFileSync("python3", ["-m", "pip", "install", "--quiet", "--no-deps", "--target", draft, ...packages]);
  });
  const held = forced && { CT2_FORCE_CPU_ISA: "AVX2", MKL_ENABLE_INSTRUCTIONS: "AVX2", ONEDNN_MAX_CPU_ISA: "AVX2" };
  const own = { PYTHONPATH: libraries, OMP_NUM_THREADS: `${cores}`, HF_HUB_DISABLE_TELEMETRY: "1", ...held };
  const runPeer = (env: NodeJS.ProcessEnv, ...words: string[]): string =>
    execFileSync(python, ["-B", script, ...words], { env: { ...env, ...own }, encoding: "utf8", stdio: "pipe" });
  const rows: string[] = [];
  for (const model of models) {
    const folder = step(`faster-${model.replaceAll("/", "-")}`, [...packages, readFileSync(script)], (draft) => {
      runPeer(process.env, "prepare", model, recordingPath(), prose(0, 600), draft);
    });
    // The first is to warm up.
    const paths = ["short", ...Object.keys(sounds)].map((name) => join(folder, `${name}.wav`));
    for (const precision of precisions) {
      const command = [plumbline, "serve", model, "--device", "cpu", "--threads", `${cores}`, ...precision.ours];
      const results = await takeTurns<Timed[]>(runs, [
        () => withServer(command, (server) => Array.fromAsync(paths, (path) => transcribe(server, path))),
        () => JSON.parse(runPeer({ HOME: folder }, "time", folder, precision.theirs, `${cores}`, ...paths)),
      ]);
      for (const [index, length] of Object.values(sounds).entries()) {
        const [ours = [], theirs = []] = results.map((each) => each.flatMap((run) => run[index + 1] ?? []));
        const [own = [], other = []] = [ours, theirs].map((each) => each.map(({ seconds }) => seconds));
        const words = [ours, theirs].map((each) => median(each.map(wordsIn))).join(" and ");
        const cells = [withSpread(own), withSpread(other), words, ...ratioCells(median(other) / median(own), 1.3)];
        rows.push(`| ${[model, precision.name, length, ...cells].join(" | ")} |`);
      }
    }
  }
  return [
    `Transcription through HTTP, against ${peer.replace("==", " ")} called in its own process. Both are greedy.\n`,
    "| Model | Precision | Sound | Plumbline, s | faster-whisper, s | Words of each | Ratio | Goal |",
    "|---|---|---:|---:|---:|---:|---:|---:|",
    ...rows,
  ].join("\n");
}
