// The speed of a LoRA adapter, as a share of its model's in the same server.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readGgufHeader } from "../models/gguf/read.ts";
import { type GgufTensor, writeGguf } from "../models/gguf/write.ts";
import { resolveModel } from "../models/resolve.ts";
import { type Server, withServer } from "./server.ts";

const rank = 16;

/** Random, on every matrix of every layer. */
async function writeAdapter(path: string, model: string): Promise<void> {
  const { metadata, tensors } = readGgufHeader(model);
  const noise = (name: string, rows: number, columns: number): GgufTensor => ({
    ...{ name, type: "F32", shape: [rows, columns] },
    chunks: () => [Float32Array.from({ length: rows * columns }, () => (Math.random() - 0.5) / 50)],
  });
  const pairs = tensors.flatMap(({ name, shape: [rows = 0, columns] }) =>
    name.startsWith("blk.") && columns
      ? [noise(`${name}.lora_a`, rank, columns), noise(`${name}.lora_b`, rows, rank)]
      : [],
  );
  const architecture = String(metadata.get("general.architecture"));
  await writeGguf(path, { "general.architecture": architecture, "adapter.type": "lora" }, pairs);
}

const prompt = (length: number): number[] => Array.from({ length }, () => 1000 + Math.floor(Math.random() * 20_000));
const complete = (server: Server, model: string, length: number, tokens: number): Promise<unknown> =>
  server.post("/v1/completions", { model, prompt: prompt(length), max_tokens: tokens, ignore_eos: true });

/** Each is given the name to ask for: the adapter's, or the model's. */
const workloads: Readonly<Record<string, (server: Server, model: string) => Promise<unknown>>> = {
  Decode: (server, model) => complete(server, model, 4, 64),
  Prefill: (server, model) => complete(server, model, 512, 1),
  "Decode, 8 streams": (server, model) => Promise.all(prompt(8).map(() => complete(server, model, 4, 24))),
  "8 streams, half on the model": (server, model) =>
    Promise.all(prompt(8).map((_, at) => complete(server, at % 2 ? model : "bench", 4, 24))),
};

async function ratios(server: Server, runs: number, clock: () => number): Promise<string[]> {
  const cells: string[] = [];
  for (const work of Object.values(workloads)) {
    const timed = async (model: string): Promise<number> => {
      const began = clock();
      await work(server, model);
      return clock() - began;
    };
    const shares: number[] = [];
    for (let run = 0; run < runs; run++) shares.push((await timed("bench")) / (await timed("adapter")));
    cells.push((shares.sort((a, b) => a - b)[runs >> 1] ?? 0).toFixed(2));
  }
  return cells;
}

/** With `oneThread` it goes by processor time, which suits a machine that has other work. */
export async function loraTable(
  program: readonly string[],
  model: string,
  runs: number,
  oneThread = false,
): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "plumbline-bench-"));
  const names = Object.keys(workloads);
  const rows = [`| Weights | ${names.join(" | ")} |`, `|---|${"---:|".repeat(names.length)}`];
  try {
    for (const quantization of [undefined, "q8_0", "q4_0"]) {
      const { path } = await resolveModel(model, { quantization, log: console.error });
      await writeAdapter(join(folder, "adapter.gguf"), path);
      const flags = ["--served-model-name", "bench", "--lora-modules", `adapter=${join(folder, "adapter.gguf")}`];
      const plain = ["--speculative-config", '{"num_speculative_tokens": 0}', ...(oneThread ? ["--threads", "1"] : [])];
      const cells = await withServer([...program, "serve", path, ...flags, ...plain], async (server) => {
        for (const name of ["bench", "adapter"]) await complete(server, name, 512, 16);
        return ratios(server, runs, oneThread ? server.processorSeconds : () => performance.now());
      });
      rows.push(`| ${quantization?.toUpperCase() ?? "BF16"} | ${cells.join(" | ")} |`);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  return [
    `${model} with an adapter of rank ${rank} on every projection, as a share of its speed alone.\n`,
    ...rows,
  ].join("\n");
}
