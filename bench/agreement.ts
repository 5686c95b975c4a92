// KL divergence from Transformers, and perplexity, on real weights with our kernels on and off.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root, step } from "../ffi/build/steps.ts";
import { resolveModel } from "../models/resolve.ts";
import type { Score } from "./agreement/score.ts";
import { withoutKernels } from "./workload.ts";

/** Only rows of a multiple of 256 can be Q4_K or Q6_K, so most of a narrow model's Q4_K_M has five bits. */
const quantizations = { BF16: undefined, Q8_0: "q8_0", Q4_0: "q4_0", Q4_K_M: "q4_k_m" };

function referenceFile(python: string, model: string, tokens: string): string {
  const script = join(root, "bench/agreement/reference.py");
  const folder = step("reference-logprobs", [readFileSync(script), model, tokens], (draft) => {
    // Converting the model has put its checkpoint in the cache that Transformers reads.
    const env = { ...process.env, HF_HUB_OFFLINE: "1", HF_HUB_DISABLE_TELEMETRY: "1" };
    execFileSync(python, [script, model, tokens, join(draft, "logprobs.f32")], { env, stdio: "pipe" });
  });
  return join(folder, "logprobs.f32");
}

function score([program = "", ...words]: readonly string[]): Score {
  return JSON.parse(execFileSync(program, words, { encoding: "utf8" })) as Score;
}

/** The engine runs from the source here, since no API gives a whole row of logits. */
export async function agreementTable(model: string, text: readonly number[]): Promise<string> {
  const python = process.env.PLUMBLINE_PYTHON;
  if (!python) return "Skipped agreement: set PLUMBLINE_PYTHON to a Python that has tests/requirements.txt.";
  const tokens = JSON.stringify(text);
  const reference = referenceFile(python, model, tokens);
  const rows: string[] = [];
  let referencePerplexity = Number.NaN;
  for (const [name, quantization] of Object.entries(quantizations)) {
    const { path } = await resolveModel(model, { quantization, log: console.error });
    const command = [process.execPath, join(root, "bench/agreement/score.ts"), path, tokens, reference];
    const scores = [score(command), score(withoutKernels(command))] as const;
    const cells = [
      ...scores.map(({ divergence, error }) => `${divergence.toPrecision(3)} ±${error.toPrecision(1)}`),
      ...scores.map(({ perplexity }) => perplexity.toFixed(3)),
      ...scores.map(({ sameTop }) => `${(100 * sameTop).toFixed(1)}%`),
    ];
    rows.push(`| ${[name, ...cells].join(" | ")} |`);
    ({ referencePerplexity } = scores[0]);
  }
  return [
    `Agreement of ${model} with Transformers in f32, whose perplexity is ${referencePerplexity.toFixed(3)}, over ` +
      `${text.length} tokens. KL is the mean over the whole vocabulary, in nats, with its standard error.\n`,
    "| Weights | KL, kernels on | Off | Perplexity, on | Off | Same likeliest token, on | Off |",
    "|---|---:|---:|---:|---:|---:|---:|",
    ...rows,
  ].join("\n");
}
