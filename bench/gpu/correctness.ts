// The GPU check's parts on correctness: self-tests, logprobs against the stock path and the CPU, and the device's tests.
import { spawnSync } from "node:child_process";
import { root } from "../../ffi/build/steps.ts";
import { randomModel } from "../random-model.ts";
import { withServer } from "../server.ts";
import { gptOss20b, miniature, type Precision, qwen36, type Shape, shapes, shortened } from "../shapes.ts";
import { medianGap, score } from "./agreement.ts";
import { describe, type Ledger, resultOf } from "./ledger.ts";
import { type Path, pagedVerdict, type Setup } from "./setup.ts";

/** Between them: each width of head, a sliding window, sinks, experts and a hybrid. */
const subjects: readonly (readonly [Shape, Precision])[] = [
  [shapes["8B"], "BF16"],
  [gptOss20b, "MXFP4"],
  [qwen36, "Q8_0"],
];
/** Of a median. The devices round quantised activations differently, and an H100 gave 0.014 over 28 layers of Q8_0. */
const largestGap = 0.04;

function small({ rehearses }: Setup, shape: Shape): Shape {
  return rehearses ? miniature(shape) : shortened(shape, 4);
}

async function scored(setup: Setup, shape: Shape, precision: Precision, path: Path) {
  const command = [...setup.serving(await randomModel(shape, precision), path), "--max-model-len", "2048"];
  return withServer(command, async (server) => ({
    verdict: path === "paged" ? pagedVerdict(server.log()) : "",
    logprobs: await score(server, shape),
  }));
}

function outcomeOf(setup: Setup, ledger: Ledger, whole: Shape, precision: Precision, path: Path) {
  const shape = small(setup, whole);
  return ledger.once(`${shape.name} ${precision}, logprobs, ${path}`, () => scored(setup, shape, precision, path));
}

export async function selfTests(setup: Setup, ledger: Ledger): Promise<string[]> {
  const lines: string[] = [];
  for (const [shape, precision] of subjects) {
    const outcome = await outcomeOf(setup, ledger, shape, precision, "paged");
    lines.push(`- ${small(setup, shape).name}, ${precision}: ${describe(outcome, ({ verdict }) => verdict)}`);
  }
  return lines;
}

export async function logprobs(setup: Setup, ledger: Ledger): Promise<string[]> {
  const lines = ["| Median difference | Paged and stock | Paged and CPU | Stock and CPU |", "|---|---:|---:|---:|"];
  for (const [shape, precision] of subjects) {
    const outcomes = [];
    for (const path of ["paged", "stock", "cpu"] as const)
      outcomes.push(await outcomeOf(setup, ledger, shape, precision, path));
    const [paged, stock, cpu] = outcomes;
    const cells = [
      [paged, stock],
      [paged, cpu],
      [stock, cpu],
    ].map(([one, other]) => {
      const due = resultOf(other);
      if (due === undefined) return describe(other, () => "");
      return describe(one, (got) => {
        const gap = medianGap(got.logprobs, due.logprobs);
        if (gap < largestGap) return gap.toFixed(4);
        process.exitCode = 1;
        return `FAILED: ${gap.toFixed(4)}`;
      });
    });
    lines.push(`| ${small(setup, shape).name}, ${precision} | ${cells.join(" | ")} |`);
  }
  return lines;
}

/** Each takes the GPU if there is one. They cover decoding, preemption, drafts, grammars, embeddings and images. */
const testFiles = [
  "tests/engine/core/paged/answers.test.ts",
  "tests/engine/core/model-loader/device.test.ts",
  "tests/engine/core/vision/serving.test.ts",
];

export const deviceTests = (setup: Setup, ledger: Ledger): Promise<string[]> => runTests(setup, ledger, testFiles);

export async function runTests({ variables }: Setup, ledger: Ledger, files: readonly string[]): Promise<string[]> {
  const lines: string[] = [];
  for (const file of files) {
    const outcome = await ledger.once(file, () => {
      const words = ["test", ...(process.versions.deno ? ["--allow-all", "--no-check"] : []), file];
      const env = { ...process.env, ...variables };
      const { status, stdout, stderr } = spawnSync(process.execPath, words, { cwd: root, env, encoding: "utf8" });
      if (status !== 0) throw new Error(`${stderr}${stdout}\nsee results.json`);
      return "passed";
    });
    lines.push(`- ${file}: ${describe(outcome, String)}`);
  }
  return lines;
}
