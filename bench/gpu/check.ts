// The GPU check's command line. It saves each measurement as it is made, so run it again until it says that it is done.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { buildFolder } from "../../ffi/build/steps.ts";
import { deviceTests, logprobs, selfTests } from "./correctness.ts";
import { Ledger } from "./ledger.ts";
import { setUp } from "./setup.ts";
import { speech } from "./speech.ts";
import { againstLlamaServer, againstVllm } from "./timing.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    // Rehearses with no GPU.
    cpu: { type: "boolean", default: false },
    // Where results.json and report.md go.
    out: { type: "string" },
    // No measurement starts after this many, and none takes more than a few.
    minutes: { type: "string", default: "6" },
    runs: { type: "string", default: "3" },
    // The workloads to time, with commas between.
    only: { type: "string" },
    // Makes the measurements that failed again.
    retry: { type: "boolean", default: false },
    // vLLM's executable.
    vllm: { type: "string" },
  },
});

/** The most telling come first. */
const parts = {
  "self-tests": selfTests,
  logprobs,
  tests: deviceTests,
  speech,
  "llama-server": againstLlamaServer,
  vllm: againstVllm,
};
const unknown = positionals.filter((name) => !(name in parts));
if (unknown.length > 0)
  throw new Error(`There is no part ${unknown.join(", ")}. There are ${Object.keys(parts).join(", ")}`);
const [minutes, runs] = [Number(values.minutes), Number(values.runs)];
if (!(minutes > 0 && runs >= 1)) throw new Error("--minutes and --runs take numbers above 0");

const folder = values.out ?? join(buildFolder, values.cpu ? "gpu-rehearsal" : "gpu-results");
const ledger = new Ledger(folder, Date.now() + 60_000 * minutes, values.retry);
const setup = setUp(values.cpu);
const report = [setup.origin];
for (const [name, part] of Object.entries(parts)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  report.push(
    "",
    `## ${name}`,
    "",
    ...(await part(setup, ledger, { runs, only: values.only?.split(","), vllm: values.vllm })),
  );
  writeFileSync(join(folder, "report.md"), `${report.join("\n")}\n`);
}
const end = ledger.left > 0 ? `${ledger.left} measurements are left: run it again.` : "It is done.";
console.log(`${report.join("\n")}\n\n${end} The results are in ${folder}.`);
