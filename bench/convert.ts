// Converts a generated 8 GB checkpoint with Plumbline and with llama.cpp's converter, and compares time and memory.
// Then it converts the same model from each quantised layout, and compares those with its own BF16 conversion.
// Usage: PLUMBLINE_PYTHON=PYTHON bun bench/convert.ts [EXECUTABLE]. It needs 17 GB in the temporary folder.
// LAYERS=6, or another multiple of 3, makes it smaller. With no Python, llama.cpp's converter is left out.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { llamaSource } from "../ffi/build/llama-cpp.ts";
import { root } from "../ffi/build/steps.ts";
import { download } from "../models/hub/download.ts";
import { listRepository } from "../models/hub/listing.ts";
import { type SafetensorsEntry, writeSafetensors } from "../tests/support/write-safetensors.ts";
import { floats, LAYOUTS, type Layout } from "./quantized-layouts.ts";

const LAYERS = Number(process.env.LAYERS ?? 36);
const [HIDDEN, INNER, HEADS, KEY_HEADS, HEAD, VOCABULARY] = [2560, 9728, 32, 8, 128, 151_936];
const LAYERS_PER_SHARD = LAYERS / 3;
const MOST_MEGABYTES = 500;

function layer(index: number, { store }: Layout): [string, SafetensorsEntry][] {
  const tensors = {
    input_layernorm: { weight: floats(HIDDEN) },
    "self_attn.q_proj": store(HEADS * HEAD, HIDDEN),
    "self_attn.k_proj": store(KEY_HEADS * HEAD, HIDDEN),
    "self_attn.v_proj": store(KEY_HEADS * HEAD, HIDDEN),
    "self_attn.o_proj": store(HIDDEN, HEADS * HEAD),
    post_attention_layernorm: { weight: floats(HIDDEN) },
    "mlp.gate_proj": store(INNER, HIDDEN),
    "mlp.up_proj": store(INNER, HIDDEN),
    "mlp.down_proj": store(HIDDEN, INNER),
  };
  return Object.entries(tensors).flatMap(([name, entries]) =>
    Object.entries(entries).map(([part, entry]): [string, SafetensorsEntry] => [
      `model.layers.${index}.${name}.${part}`,
      entry,
    ]),
  );
}

/** A Llama of 4 billion weights. Its tokenizer is a real one, since llama.cpp's converter takes only those it knows. */
async function writeCheckpoint(folder: string, layout: Layout): Promise<number> {
  mkdirSync(folder);
  const listing = await listRepository("HuggingFaceTB/SmolLM2-135M-Instruct", "main");
  const tokenizer = ["tokenizer.json", "tokenizer_config.json"];
  await download(listing, tokenizer, { what: "the tokenizer", log: console.error });
  for (const file of tokenizer) copyFileSync(join(listing.folder, file), join(folder, file));
  const config = {
    architectures: ["LlamaForCausalLM"],
    model_type: "llama",
    quantization_config: layout.config,
    ...{ num_hidden_layers: LAYERS, hidden_size: HIDDEN, intermediate_size: INNER, vocab_size: VOCABULARY },
    ...{ num_attention_heads: HEADS, num_key_value_heads: KEY_HEADS, head_dim: HEAD },
    ...{ max_position_embeddings: 8192, rms_norm_eps: 1e-6, tie_word_embeddings: true },
  };
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  const shards = Array.from({ length: LAYERS / LAYERS_PER_SHARD }, (_, shard) =>
    Array.from({ length: LAYERS_PER_SHARD }, (_, at) => layer(shard * LAYERS_PER_SHARD + at, layout)).flat(),
  );
  shards[0]?.push(["model.embed_tokens.weight", floats(VOCABULARY, HIDDEN)], ["model.norm.weight", floats(HIDDEN)]);
  const index: Record<string, string> = {};
  for (const [at, tensors] of shards.entries()) {
    const file = `model-0000${at + 1}-of-0000${shards.length}.safetensors`;
    writeSafetensors(join(folder, file), Object.fromEntries(tensors));
    for (const [name] of tensors) index[name] = file;
  }
  writeFileSync(join(folder, "model.safetensors.index.json"), JSON.stringify({ weight_map: index }));
  return shards.flat().reduce((sum, [, { data }]) => data.reduce((bytes, piece) => bytes + piece.length, sum), 0);
}

/** Runs a converter that writes into `output`. The time runs until its file is on the disk. */
async function measure(
  output: string,
  program: string,
  ...words: string[]
): Promise<{ seconds: number; cpuSeconds: number; megabytes: number }> {
  mkdirSync(output);
  execFileSync("sync", ["-f", output]);
  const started = performance.now();
  const child = spawn(program, words, {
    env: { ...process.env, PLUMBLINE_CACHE: output },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const errors = Array.fromAsync(child.stderr);
  let [peak, ticks] = [0, 0];
  const watch = setInterval(() => {
    if (child.exitCode !== null) return;
    peak = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1] ?? peak);
    const [user, system] = readFileSync(`/proc/${child.pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11) ?? [];
    ticks = Number(user) + Number(system);
  }, 20);
  const [status] = await once(child, "exit").finally(() => clearInterval(watch));
  if (status !== 0)
    throw new Error(
      `${program} failed:\n${Buffer.concat(await errors)
        .toString()
        .slice(-2000)}`,
    );
  execFileSync("sync", ["-f", output]);
  const seconds = (performance.now() - started) / 1000;
  rmSync(output, { recursive: true });
  return { seconds: Number(seconds.toFixed(1)), cpuSeconds: ticks / 100, megabytes: Math.round(peak * 1.024e-3) };
}

const python = process.env.PLUMBLINE_PYTHON;
const script = join(llamaSource(), "convert_hf_to_gguf.py");
const scratch = mkdtempSync(join(tmpdir(), "plumbline-convert-"));
try {
  const [checkpoint, output] = [join(scratch, "checkpoint"), join(scratch, "output")];
  const table: Record<string, object> = {};
  for (const [name, layout] of Object.entries(LAYOUTS)) {
    const bytes = await writeCheckpoint(checkpoint, layout);
    const ours = await measure(output, process.argv[2] ?? join(root, "dist/plumbline"), "pull", checkpoint);
    table[name] = {
      ...ours,
      "MB read": Math.round(bytes / 1e6),
      "MB a CPU second": Math.round(bytes / 1e6 / ours.cpuSeconds),
    };
    if (ours.megabytes >= MOST_MEGABYTES) process.exitCode = 1;
    if (python && !layout.config) {
      const peer = await measure(
        output,
        python,
        script,
        checkpoint,
        "--outtype",
        "bf16",
        "--outfile",
        join(output, "m.gguf"),
      );
      table[`${name}, by convert_hf_to_gguf.py`] = peer;
      console.log(
        `Speed: ${(peer.seconds / ours.seconds).toFixed(1)}x (goal 1x). Memory: goal under ${MOST_MEGABYTES} MB.`,
      );
      if (ours.seconds > peer.seconds) process.exitCode = 1;
    }
    rmSync(checkpoint, { recursive: true });
  }
  console.table(table);
} finally {
  rmSync(scratch, { recursive: true });
}
