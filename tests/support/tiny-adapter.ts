// Writes PEFT folders for the tiny checkpoints, and the same checkpoints with an adapter merged in.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tensorMaker, writeTinyCheckpoint } from "./tiny-checkpoint.ts";
import { writeSafetensors } from "./write-safetensors.ts";

export const floatsOf = ({ data: [bytes] }) => new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);

/** `weights` are a checkpoint's tensors. Gives the adapter's. `extra` are saved with them. */
export function writeAdapter(
  folder,
  weights,
  { targets = /_proj\w*\.weight$/, rank = 4, seed = 7, config, extra } = {},
) {
  const make = tensorMaker(seed);
  const tensors = { ...extra };
  for (const [name, { shape }] of Object.entries(weights).filter(([each]) => targets.test(each))) {
    const module = `base_model.model.${name.replace(/\.weight$/, "")}`;
    tensors[`${module}.lora_A.weight`] = make.matrix([rank, shape[1]]);
    tensors[`${module}.lora_B.weight`] = make.matrix([shape[0], rank], 0.15);
  }
  mkdirSync(folder, { recursive: true });
  writeSafetensors(join(folder, "adapter_model.safetensors"), tensors);
  const settings = { peft_type: "LORA", r: rank, lora_alpha: 2 * rank, ...config };
  writeFileSync(join(folder, "adapter_config.json"), JSON.stringify(settings));
  return tensors;
}

/** The plain reference: each weight W becomes W + 2 B A. */
export function writeMerged(folder, architecture, adapter) {
  const weights = writeTinyCheckpoint(folder, architecture);
  for (const [name, weight] of Object.entries(weights)) {
    const [a, b] = ["A", "B"].map(
      (half) => adapter[`base_model.model.${name.replace(/weight$/, `lora_${half}.weight`)}`],
    );
    if (!a || a === b) continue;
    const [[rank, width], [w, down, up]] = [a.shape, [weight, a, b].map(floatsOf)];
    for (let at = 0; at < w.length; at++) {
      const [row, column] = [Math.floor(at / width), at % width];
      for (let r = 0; r < rank; r++) w[at] += 2 * up[row * rank + r] * down[r * width + column];
    }
  }
  writeSafetensors(join(folder, "model.safetensors"), weights);
}

export function send(server, path, body, headers = {}) {
  const init = { method: "POST", headers: { "content-type": "application/json", ...headers } };
  return server.fetch(path, { ...init, body: JSON.stringify(body) });
}

/** Of each token but the first. */
export async function promptLogprobs(server, model, prompt) {
  const response = await send(server, "/v1/completions", { model, prompt, echo: true, logprobs: 0, max_tokens: 1 });
  assert.equal(response.status, 200, await response.clone().text());
  return (await response.json()).choices[0].logprobs.token_logprobs.slice(1, prompt.length);
}

export function medianGap(these, those) {
  assert.equal(these.length, those.length);
  return these.map((value, at) => Math.abs(value - those[at])).sort((a, b) => a - b)[these.length >> 1];
}
