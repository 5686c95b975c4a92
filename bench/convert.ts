// Converts a generated 8 GB checkpoint with Plumbline and with llama.cpp's converter, and compares time and memory.
// Usage: PLUMBLINE_PYTHON=PYTHON bun bench/convert.ts [EXECUTABLE]. It needs 17 GB in the temporary folder.

import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { llamaSource } from "../ffi/build/llama-cpp.ts";
import { root } from "../ffi/build/steps.ts";
import { download } from "../models/hub/download.ts";
import { listRepository } from "../models/hub/listing.ts";
import { type SafetensorsEntry, writeSafetensors } from "../tests/support/write-safetensors.ts";

const [LAYERS, HIDDEN, INNER, HEADS, KEY_HEADS, HEAD, VOCABULARY] = [36, 2560, 9728, 32, 8, 128, 151_936];
const LAYERS_PER_SHARD = 12;
const MOST_MEGABYTES = 500;

/** Random BF16 weights of about 0.01. */
const noise = new Uint8Array(
  new Uint16Array(randomBytes(1 << 24).buffer).map((bits) => (bits & 0x80ff) | 0x3c00).buffer,
);

function weights(...shape: number[]): SafetensorsEntry {
  const bytes = shape.reduce((count, extent) => count * extent, 2);
  const pieces = Math.ceil(bytes / noise.length);
  const data = Array.from({ length: pieces }, (_, at) => noise.subarray(0, bytes - at * noise.length));
  return { dtype: "BF16", shape, data };
}

function layer(index: number): [string, SafetensorsEntry][] {
  const tensors = {
    input_layernorm: weights(HIDDEN),
    "self_attn.q_proj": weights(HEADS * HEAD, HIDDEN),
    "self_attn.k_proj": weights(KEY_HEADS * HEAD, HIDDEN),
    "self_attn.v_proj": weights(KEY_HEADS * HEAD, HIDDEN),
    "self_attn.o_proj": weights(HIDDEN, HEADS * HEAD),
    post_attention_layernorm: weights(HIDDEN),
    "mlp.gate_proj": weights(INNER, HIDDEN),
    "mlp.up_proj": weights(INNER, HIDDEN),
    "mlp.down_proj": weights(HIDDEN, INNER),
  };
  return Object.entries(tensors).map(([name, tensor]) => [`model.layers.${index}.${name}.weight`, tensor]);
}

/** A Llama of 4 billion weights. Its tokenizer is a real one, since llama.cpp's converter takes only those it knows. */
async function writeCheckpoint(folder: string): Promise<void> {
  mkdirSync(folder);
  const listing = await listRepository("HuggingFaceTB/SmolLM2-135M-Instruct", "main");
  const tokenizer = ["tokenizer.json", "tokenizer_config.json"];
  await download(listing, tokenizer, { what: "the tokenizer", log: console.error });
  for (const file of tokenizer) copyFileSync(join(listing.folder, file), join(folder, file));
  const config = {
    architectures: ["LlamaForCausalLM"],
    model_type: "llama",
    ...{ num_hidden_layers: LAYERS, hidden_size: HIDDEN, intermediate_size: INNER, vocab_size: VOCABULARY },
    ...{ num_attention_heads: HEADS, num_key_value_heads: KEY_HEADS, head_dim: HEAD },
    ...{ max_position_embeddings: 8192, rms_norm_eps: 1e-6, tie_word_embeddings: true },
  };
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  const shards = Array.from({ length: LAYERS / LAYERS_PER_SHARD }, (_, shard) =>
    Array.from({ length: LAYERS_PER_SHARD }, (_, at) => layer(shard * LAYERS_PER_SHARD + at)).flat(),
  );
  shards[0]?.push(["model.embed_tokens.weight", weights(VOCABULARY, HIDDEN)], ["model.norm.weight", weights(HIDDEN)]);
  const index: Record<string, string> = {};
  for (const [at, tensors] of shards.entries()) {
    const file = `model-0000${at + 1}-of-0000${shards.length}.safetensors`;
    writeSafetensors(join(folder, file), Object.fromEntries(tensors));
    for (const [name] of tensors) index[name] = file;
  }
  writeFileSync(join(folder, "model.safetensors.index.json"), JSON.stringify({ weight_map: index }));
}

/** Runs a converter that writes into `output`. The time runs until its file is on the disk. */
async function measure(
  output: string,
  program: string,
  ...words: string[]
): Promise<{ seconds: number; megabytes: number }> {
  mkdirSync(output);
  execFileSync("sync", ["-f", output]);
  const started = performance.now();
  const child = spawn(program, words, {
    env: { ...process.env, PLUMBLINE_CACHE: output },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const errors = Array.fromAsync(child.stderr);
  let peak = 0;
  const watch = setInterval(() => {
    if (child.exitCode !== null) return;
    peak = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1] ?? peak);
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
  return { seconds: Number(seconds.toFixed(1)), megabytes: Math.round(peak * 1.024e-3) };
}

const python = process.env.PLUMBLINE_PYTHON;
if (!python) throw new Error("Set PLUMBLINE_PYTHON to a Python that has tests/requirements.txt.");
const script = join(llamaSource(), "convert_hf_to_gguf.py");
const scratch = mkdtempSync(join(tmpdir(), "plumbline-convert-"));
try {
  const [checkpoint, output] = [join(scratch, "checkpoint"), join(scratch, "output")];
  await writeCheckpoint(checkpoint);
  const ours = await measure(output, process.argv[2] ?? join(root, "dist/plumbline"), "pull", checkpoint);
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
  console.table({ Plumbline: ours, "convert_hf_to_gguf.py": peer });
  console.log(
    `Speed: ${(peer.seconds / ours.seconds).toFixed(1)}x (goal 1x). Memory: goal under ${MOST_MEGABYTES} MB.`,
  );
  if (ours.seconds > peer.seconds || ours.megabytes >= MOST_MEGABYTES) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
