// The flags that choose a model, its chat behaviour and its engine settings.

import { cacheTypeName } from "./cache-types.ts";
import { chatTemplate } from "./chat-template.ts";
import { generationConfig, generationSource } from "./generation-config.ts";
import { logFlags } from "./log-flags.ts";
import { loraFlags } from "./lora-flags.ts";
import { mediaFlags } from "./media-flags.ts";
import type { Flags } from "./parser.ts";
import { poolerConfig } from "./pooler-config.ts";
import { decimal, integer, jsonObject, oneOf, path, text } from "./readers.ts";
import { refusedFlags } from "./refused-flags.ts";
import { speculativeConfig } from "./speculative-config.ts";
import { reasoningConfig, structuredOutputsConfig } from "./structured-outputs-config.ts";
import { ignoredFlags } from "./vllm-flags.ts";

/** vLLM's `auto` and `-1` ask for what we do by default. */
function contextLength(value: string): number | undefined {
  return ["auto", "-1"].includes(value.trim()) ? undefined : integer(2)(value);
}

/** Anything but a count is one rank, which has no effect and is warned of. */
function ranks(value: string): number {
  return /^\s*[1-9]\d*\s*$/.test(value) ? Number(value) : 1;
}

const impliedParser = (config: { reasoningParser?: string }) => ({ "reasoning-parser": config.reasoningParser });

export const sourceFlags = {
  model: { kind: "value", value: "MODEL", read: text, help: "Another way to give MODEL" },
  "served-model-name": {
    kind: "list",
    value: "NAME...",
    read: text,
    help: "The names that requests use. Default: MODEL as given",
  },
  revision: {
    kind: "value",
    value: "REF",
    read: text,
    help: "A branch, tag or commit of the hub repository. Default: main",
  },
  tokenizer: {
    kind: "value",
    value: "SOURCE",
    read: text,
    clears: true,
    help: "A folder or hub repository with the tokenizer and chat template for a checkpoint. A GGUF keeps its own",
  },
  "tokenizer-revision": {
    kind: "value",
    value: "REF",
    read: text,
    clears: true,
    help: "A branch, tag or commit of the tokenizer's repository",
  },
  quantization: {
    kind: "value",
    short: "q",
    value: "TYPE",
    read: text,
    help: "Quantise the weights once and serve that copy: q8_0, q6_k, q4_k_m and others",
  },
  runner: {
    kind: "value",
    value: "KIND",
    read: oneOf("auto", "generate", "pooling"),
    help: "generate insists on a model that generates. pooling makes an embedder of one, as --convert embed does. Default: auto",
  },
  convert: {
    kind: "value",
    value: "KIND",
    read: oneOf("auto", "none", "embed", "classify"),
    help: "embed serves a Llama, Mistral, Qwen2 or Qwen3 language model as an embedder. classify insists on a classifier",
  },
  "pooler-config": {
    kind: "value",
    value: "JSON",
    read: poolerConfig,
    help: `In place of what the model declares, such as '{"pooling_type": "MEAN", "use_activation": false}'`,
  },
  "auto-truncate": {
    kind: "switch",
    help: "Cut a text that is too long to embed, classify or rerank, where the request would be refused",
  },
  "hf-overrides": {
    kind: "value",
    value: "JSON",
    read: jsonObject,
    help: "Values to merge into config.json, such as rope_scaling for YaRN",
  },
  "hf-token": {
    kind: "value",
    value: "TOKEN",
    read: text,
    standsAlone: true,
    help: "Another way to give HF_TOKEN. Alone, it means the saved token",
  },
  "download-dir": { kind: "value", value: "FOLDER", read: path, help: "Another way to give HF_HUB_CACHE" },
  "generation-config": {
    kind: "value",
    value: "SOURCE",
    read: generationSource,
    help: "Where sampling defaults come from: auto (default) is the model, vllm is nowhere, or name a folder with a generation_config.json",
  },
  "override-generation-config": {
    kind: "value",
    value: "JSON",
    read: generationConfig,
    help: `Sampling defaults, such as '{"temperature": 0.6}'. max_new_tokens limits every reply`,
  },
} as const satisfies Flags;

export const chatFlags = {
  "chat-template": {
    kind: "value",
    value: "FILE",
    read: chatTemplate,
    help: "A Jinja template, or its path, in place of the model's",
  },
  "default-chat-template-kwargs": {
    kind: "value",
    value: "JSON",
    read: jsonObject,
    help: `Template variables that a request may override, such as '{"enable_thinking": false}'`,
  },
  "reasoning-parser": {
    kind: "value",
    value: "NAME",
    read: (value: string): string | undefined => (/^(none)?$/i.test(value.trim()) ? undefined : text(value)),
    help: "A vLLM parser name. Default: detected from the template",
  },
  "tool-call-parser": {
    kind: "value",
    value: "NAME",
    read: text,
    help: "A vLLM parser name. Default: detected from the template",
  },
  "structured-outputs-config": {
    kind: "value",
    value: "JSON",
    read: structuredOutputsConfig,
    implies: impliedParser,
    help: `'{"disable_any_whitespace": true}' keeps white space out of JSON answers. reasoning_parser is --reasoning-parser`,
  },
  "reasoning-config": {
    kind: "value",
    value: "JSON",
    read: reasoningConfig,
    implies: impliedParser,
    help: "Its reasoning_parser is --reasoning-parser",
  },
  "enable-auto-tool-choice": { kind: "switch", help: "Always on; accepted so that vLLM's command lines work" },
  "tool-strict-level": {
    kind: "value",
    value: "LEVEL",
    read: oneOf("auto", "function", "parameter"),
    help: "parameter holds every call to its tool's schema. Default: auto, only strict tools and forced calls",
  },
} as const satisfies Flags;

export const engineFlags = {
  device: {
    kind: "value",
    value: "DEVICE",
    read: oneOf("auto", "cpu", "cuda", "vulkan"),
    help: "cpu, cuda or vulkan insists. Default: auto, a CUDA GPU if there is one. vulkan (AMD, Intel) has not yet run on hardware",
  },
  "max-model-len": {
    kind: "value",
    value: "N",
    read: contextLength,
    help: "The most tokens in a prompt and its reply. Default: the model's, or what fits in memory",
  },
  "max-num-seqs": {
    kind: "value",
    value: "N",
    read: integer(1),
    help: "How many sequences run at once; more wait. At most, and by default, 255. Hybrid and sliding-window models: 32 on a GPU, 8 on the CPU",
  },
  "max-num-active-seqs": { kind: "value", value: "N", read: integer(1), help: "The same. The lower of the two holds" },
  "max-num-batched-tokens": {
    kind: "value",
    value: "N",
    read: integer(1),
    help: "The most tokens in a step. Steps never exceed 2048 on a GPU or 512 on the CPU",
  },
  "max-num-scheduled-tokens": {
    kind: "value",
    value: "N",
    read: integer(1),
    help: "The same. The lower of the two holds",
  },
  "scheduling-policy": {
    kind: "value",
    value: "POLICY",
    read: (value: string): string => value.trim().toLowerCase(),
    help: "priority runs requests with a lower `priority` first. Default: fcfs, which shares fairly among clients",
  },
  "gpu-memory-utilization": {
    kind: "value",
    alias: "device-memory-utilization",
    value: "SHARE",
    read: decimal(0.001, 1),
    help: "The most of each GPU's memory to use. Default: 0.9",
  },
  "tensor-parallel-size": {
    kind: "value",
    short: "tp",
    value: "N",
    read: integer(1, 16),
    help: "Spread the layers over N GPUs. This adds room, not speed",
  },
  "pipeline-parallel-size": {
    kind: "value",
    short: "pp",
    value: "N",
    read: ranks,
    help: "Spread the layers over N times as many GPUs, as far as there are any",
  },
  "data-parallel-size": {
    kind: "value",
    short: "dp",
    value: "N",
    read: ranks,
    help: "With --enable-expert-parallel, the same. Without it, no effect",
  },
  "enable-expert-parallel": { kind: "switch", short: "ep", help: "Let --data-parallel-size add GPUs" },
  "kv-cache-dtype": {
    kind: "value",
    value: "TYPE",
    read: cacheTypeName,
    help: "f16 (default), bf16, f32, q8_0 or q4_0. fp8 and vLLM's other small types mean q8_0",
  },
  "kv-cache-tokens": {
    kind: "value",
    value: "N",
    read: integer(2),
    help: "The size of the cache that all sequences share. Default: two contexts or more, as memory allows",
  },
  "enable-prefix-caching": {
    kind: "switch",
    help: "Reuse what other requests computed. On unless --no-enable-prefix-caching",
  },
  "swap-space": {
    kind: "value",
    value: "GIB",
    read: decimal(0, 65_536),
    help: "Host memory for idle prefixes and checkpoints. Default: a fifth of what is free, up to 8",
  },
  "speculative-config": {
    kind: "value",
    short: "sc",
    value: "JSON",
    read: speculativeConfig,
    help: `vLLM's settings for speculation: ngram, which is on by default, draft_model or mtp. '{"num_speculative_tokens": 0}' turns it off`,
  },
  "spec-method": { kind: "value", value: "NAME", read: text, help: "The method of --speculative-config" },
  "spec-model": { kind: "value", value: "MODEL", read: text, help: "Its model" },
  "spec-tokens": { kind: "value", value: "N", read: integer(0, 128), help: "Its num_speculative_tokens" },
  "paged-attention": {
    kind: "switch",
    help: "On a GPU, use paged attention, a graph for each batch size, and sampling on the device. Not yet run on hardware",
  },
  "unload-after-idle": {
    kind: "value",
    value: "SECONDS",
    read: decimal(0, 2_000_000),
    help: "Free a model's memory when it has had no work for this long. The next request loads it again. Default: 0, never",
  },
  threads: {
    kind: "value",
    value: "N",
    read: integer(1, 512),
    help: "Compute threads. Default: one for each core, within any CPU quota",
  },
} as const satisfies Flags;

/** The flags of every command that runs a model. */
export const modelFlags = {
  ...sourceFlags,
  ...chatFlags,
  ...mediaFlags,
  ...loraFlags,
  ...engineFlags,
  ...logFlags,
  ...ignoredFlags,
  ...refusedFlags,
} as const;
