// Builds for this machine, compares CUDA's logprobs with the CPU's, runs the end-to-end tests, and times both servers.
// --cpu rehearses it all with no GPU, on a tiny model. --shapes and --runs choose how much to time.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { buildNative } from "../../ffi/build/native.ts";
import { root } from "../../ffi/build/steps.ts";
import { compare, tableHead, tableRow } from "../compare.ts";
import { peerPrograms } from "../peer.ts";
import { randomModel } from "../random-model.ts";
import { shapes } from "../shapes.ts";
import { logprobGap } from "./agreement.ts";
import { gpuWorkloads } from "./workloads.ts";

const { values } = parseArgs({
  options: { cpu: { type: "boolean" }, shapes: { type: "string" }, runs: { type: "string", default: "3" } },
});
const names = (values.shapes ?? (values.cpu ? "tiny" : "0.6B,8B")).split(",");
const chosen = Object.entries(shapes).flatMap(([name, shape]) => (names.includes(name) ? [shape] : []));
const [first] = chosen;
if (first === undefined) throw new Error(`--shapes takes ${Object.keys(shapes).join(", ")}`);
const device = values.cpu ? "cpu" : "cuda";
/** The two round Q8_0's activations differently. */
const largestGap = 0.04;

function serving(model: string, on: string): string[] {
  const entry = [process.execPath, "run", "--allow-all", join(root, "server.ts")];
  return [...entry, "serve", model, "--served-model-name", "bench", "--device", on];
}

function verdict(what: string, passed: boolean): void {
  console.log(`${passed ? "Passed" : "FAILED"}: ${what}`);
  if (!passed) process.exitCode = 1;
}

const libraries = buildNative({ cuda: !values.cpu, fromSource: true });

const model = await randomModel(first, "Q8_0");
const gap = await logprobGap(first, serving(model, "cpu"), serving(model, device));
verdict(`logprobs on ${device} differ from the CPU's by a median of ${gap.toFixed(4)}`, gap < largestGap);

// The device tests take the GPU if there is one. Tests that need a download say that they skip.
const testing = ["test", "--allow-all", "--no-check", "tests/e2e", "tests/engine/core/model-loader/device.test.ts"];
const tests = spawnSync(process.execPath, testing, { cwd: root, stdio: "inherit", env: { ...process.env, CI: "" } });
verdict("the end-to-end tests", tests.status === 0);

// The peer gets the very same CUDA back end. It loads it only when --device names one.
const backend = values.cpu ? [] : [`GGML_BACKEND_PATH=${join(libraries, "cuda/libggml-cuda.so")}`];
const peer = ["env", ...backend, peerPrograms().server, "--device", values.cpu ? "none" : "CUDA0"];
for (const shape of chosen) {
  const path = await randomModel(shape, "Q8_0");
  console.log(`\nThe shape of ${shape.name}, Q8_0, on ${device}\n\n${tableHead}`);
  for (const workload of gpuWorkloads(shape, values.cpu ? 16 : 1)) {
    const contestants = { ours: serving(path, device), peer: [...peer, "-m", path] };
    for (const result of await compare(contestants, workload, Number(values.runs))) console.log(tableRow(result));
  }
}
