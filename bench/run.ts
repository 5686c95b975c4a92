// The CPU benchmark's command line: picks the parts to run, and prints their tables as Markdown.
import { writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { resolveModel } from "../engine/models/resolve-model.ts";
import { root } from "../ffi/build/steps.ts";
import { compare, type Result, tableHead, tableRow } from "./compare.ts";
import { cpuWorkloads } from "./cpu-workloads.ts";
import { embeddingsLine } from "./embeddings.ts";
import { kernelLimitLine, memoryLine, nextTurnLine } from "./overheads.ts";
import { peerPrograms } from "./peer.ts";
import { perTokenTable } from "./per-token.ts";
import { plot } from "./plot.ts";
import { openProse } from "./prose.ts";
import { samplingTable } from "./sampling.ts";

const { values } = parseArgs({
  options: { only: { type: "string" }, runs: { type: "string", default: "3" }, plot: { type: "string" } },
});

const { path, chatTemplate } = await resolveModel("HuggingFaceTB/SmolLM2-135M-Instruct", {
  quantization: "q8_0",
  log: console.error,
});
const programs = peerPrograms();
const ours = [join(root, "dist/plumbline"), "serve", path, "--served-model-name", "bench"];
const contestants = { ours, peer: [programs.server, "-m", path] };
const prose = openProse(path);
const workloads = cpuWorkloads(prose);
const threads = availableParallelism();
const extras: Readonly<Record<string, () => string | Promise<string>>> = {
  memory: () => memoryLine(contestants, prose),
  limit: () => kernelLimitLine(ours, [programs.bench, "-m", path], prose),
  turn: () => nextTurnLine(ours, prose),
  embeddings: () => embeddingsLine(join(root, "dist/plumbline"), programs.server, prose, Number(values.runs)),
  sampling: () => samplingTable(threads),
  "per-token": () => perTokenTable(path, chatTemplate),
};

const known = [...workloads.map(({ name }) => name), ...Object.keys(extras)];
const wanted = values.only?.split(",") ?? known;
const unknown = wanted.filter((name) => !known.includes(name));
if (unknown.length > 0) throw new Error(`--only has ${unknown.join(", ")}, but takes ${known.join(", ")}`);

console.log(`${cpus()[0]?.model}, ${threads} cores. Medians of ${values.runs} runs, with half of their range.\n`);
const chosen = workloads.filter(({ name }) => wanted.includes(name));
const results: Result[] = [];
if (chosen.length > 0) console.log(tableHead);
for (const workload of chosen) {
  for (const result of await compare(contestants, workload, Number(values.runs))) {
    console.log(tableRow(result));
    results.push(result);
  }
}
if (values.plot !== undefined) writeFileSync(values.plot, plot(results.filter(({ goal }) => goal !== undefined)));
for (const [name, extra] of Object.entries(extras)) if (wanted.includes(name)) console.log(`\n${await extra()}`);
