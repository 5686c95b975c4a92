// The CPU benchmark's command line: picks the parts to run, and prints their tables as Markdown.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { root } from "../ffi/build/steps.ts";
import { resolveModel } from "../models/resolve.ts";
import { agreementTable } from "./agreement.ts";
import { type Contestants, compare, type Result, tableHead, tableRow } from "./compare.ts";
import { cpuWorkloads } from "./cpu-workloads.ts";
import { cudaHostTable } from "./cuda/host-steps.ts";
import { embeddingsLine } from "./embeddings.ts";
import { imagesTable } from "./images.ts";
import { largeModels, largeModelTable } from "./large-models.ts";
import { loraTable } from "./lora.ts";
import { cores, describeMachine, instructionSet } from "./machine.ts";
import { openVinoTable } from "./openvino.ts";
import { kernelLimitLine, memoryLine, nextTurnLine } from "./overheads.ts";
import { oversubscriptionTable } from "./oversubscription.ts";
import { peerPrograms } from "./peer.ts";
import { perTokenTable } from "./per-token.ts";
import { plot } from "./plot.ts";
import { productsTable } from "./products.ts";
import { openProse } from "./prose.ts";
import { samplingTable } from "./sampling.ts";
import { speculationTable } from "./speculation.ts";
import { speechTable } from "./speech.ts";

const { values } = parseArgs({
  options: {
    // The parts to run, with commas between.
    only: { type: "string" },
    runs: { type: "string", default: "3" },
    // The SVG file to write.
    plot: { type: "string" },
    // `avx2` holds both sides to AVX2.
    isa: { type: "string" },
    // Leaves out the peer's default flags wherever it has tuned ones.
    "tuned-only": { type: "boolean" },
    // Shortens the large models, for a quick look.
    layers: { type: "string" },
    // The speech models, with commas between.
    "speech-models": { type: "string", default: "openai/whisper-tiny,openai/whisper-small" },
  },
});

function count(option: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${option} is ${text}, but takes a whole number from 1`);
  return Number(text);
}

const runs = count("runs", values.runs);
const layers = values.layers === undefined ? undefined : count("layers", values.layers);
const set = instructionSet(values.isa);
if (set.forced) process.env.PLUMBLINE_CPU_KERNELS = "avx2";

const model = "HuggingFaceTB/SmolLM2-135M-Instruct";
const { path, chatTemplate } = await resolveModel(model, { quantization: "q8_0", log: console.error });
const executable = join(root, "dist/plumbline");
const serving = (file: string): string[] => [executable, "serve", file, "--served-model-name", "bench"];
const contestants = (file: string): Contestants => ({
  ours: serving(file),
  peer: [peerPrograms(set.forced).server, "-m", file],
});
const ours = serving(path);
const { prose, corpus } = openProse(path);
const workloads = cpuWorkloads(prose, set);
const extras: Readonly<Record<string, () => string | Promise<string>>> = {
  ...Object.fromEntries(
    Object.entries(largeModels).map(([name, large]) => [name, () => largeModelTable(large, contestants, runs, layers)]),
  ),
  products: productsTable,
  openvino: () => openVinoTable(ours, path, corpus, set, runs),
  oversubscription: () => oversubscriptionTable(ours, prose, runs),
  agreement: () => agreementTable(model, corpus.slice(0, 2048)),
  memory: () => memoryLine(contestants(path), prose),
  limit: () => kernelLimitLine(ours, [peerPrograms(set.forced).bench, "-m", path], prose),
  turn: () => nextTurnLine(ours, prose),
  embeddings: () => embeddingsLine(executable, peerPrograms(set.forced).server, prose, runs),
  images: () => imagesTable(contestants, runs),
  speculation: () => speculationTable(serving, runs),
  speech: () => speechTable(executable, values["speech-models"].split(","), prose, set, runs),
  lora: () => loraTable([executable], model, runs),
  "lora-one-thread": () => loraTable([executable], model, runs, true),
  sampling: () => samplingTable(cores),
  "per-token": () => perTokenTable(path, chatTemplate),
  "cuda-host": cudaHostTable,
};
/** These run only when `--only` names them. */
const optional = ["4b-q4_0", "4b-nvfp4", "openvino", "images", "speculation", "speech", "cuda-host", "lora-one-thread"];

const known = [...workloads.map(({ name }) => name), ...Object.keys(extras)];
const wanted = values.only?.split(",") ?? known.filter((name) => !optional.includes(name));
const unknown = wanted.filter((name) => !known.includes(name));
if (unknown.length > 0) throw new Error(`--only has ${unknown.join(", ")}, but takes ${known.join(", ")}`);

const kernels = process.env.PLUMBLINE_CPU_KERNELS;
const machine = `${describeMachine(set)}${kernels ? `, PLUMBLINE_CPU_KERNELS=${kernels}` : ""}`;
console.log(`${machine}. Medians of ${runs} runs, with half of their range.`);
const chosen = workloads.filter(({ name }) => wanted.includes(name));
const results: Result[] = [];
if (chosen.length > 0) console.log(`\n${tableHead}`);
for (const workload of chosen) {
  for (const result of await compare(contestants(path), workload, runs, values["tuned-only"])) {
    console.log(tableRow(result));
    if (result.name === workload.name) results.push(result);
  }
}
if (values.plot !== undefined) writeFileSync(values.plot, plot(results));
for (const [name, extra] of Object.entries(extras)) if (wanted.includes(name)) console.log(`\n${await extra()}`);
