// vLLM's flags that Plumbline accepts and ignores, and those that it refuses.

import type { Flag, Flags } from "./parser.ts";

const SHORT: Readonly<Record<string, string>> = {
  "attention-config": "ac",
  "compilation-config": "cc",
  "decode-context-parallel-size": "dcp",
  "optimization-level": "O",
};

function alike(flag: Flag, names: string): Flags {
  const entries = names.split(/\s+/).map((name) => [name, { ...flag, short: SHORT[name] }]);
  return Object.fromEntries(entries);
}

const refused = (help: string, names: string): Flags => alike({ kind: "refused", help }, names);

/** Flags that only tune vLLM's own machinery, or ask for what is always on here. Each is accepted with a warning. */
export const ignoredFlags: Flags = {
  ...alike(
    { kind: "switch", help: "" },
    `aggregate-engine-logging allow-credentials async-scheduling calculate-kv-scales disable-cascade-attn
    disable-chunked-mm-input disable-custom-all-reduce disable-fastapi-docs disable-frontend-multiprocessing
    disable-hybrid-kv-cache-manager disable-log-requests disable-log-stats enable-chunked-prefill enable-dbo
    enable-ep-weight-filter enable-eplb enable-flashinfer-autotune enable-log-outputs enable-log-requests
    enable-mfu-metrics enable-reasoning enable-request-id-headers enable-server-load-tracking enable-sleep-mode
    enforce-eager fully-sharded-loras interleave-mm-strings mm-device-do-normalize numa-bind skip-mm-profiling
    trust-remote-code use-tqdm-on-load`,
  ),
  ...alike(
    { kind: "value", value: "VALUE", read: String, help: "" },
    `all2all-backend allowed-headers allowed-methods api-server-count attention-backend block-size
    chat-template-content-format config-format cpu-offload-gb decode-context-parallel-size
    disable-access-log-for-endpoints distributed-executor-backend dtype gdn-prefill-backend guided-decoding-backend
    kv-cache-memory-bytes kv-offloading-backend kv-offloading-size linear-backend load-format
    long-prefill-token-threshold mamba-backend mamba-block-size mamba-cache-dtype mamba-cache-mode mamba-ssm-cache-dtype
    max-cudagraph-capture-size max-log-len max-seq-len-to-capture mm-encoder-attn-backend
    mm-encoder-attn-dtype mm-encoder-fp8-scale-path mm-encoder-fp8-scale-save-margin mm-encoder-fp8-scale-save-path
    mm-encoder-tp-mode mm-hasher-algorithm mm-ipc-gpu-memory-gb mm-processor-cache-type mm-processor-device
    mm-shm-cache-buffer-name mm-shm-cache-max-object-size-mb mm-tensor-ipc model-impl moe-backend
    num-gpu-blocks-override num-scheduler-steps optimization-level performance-mode prefix-caching-hash-algo
    safetensors-load-strategy seed stream-interval tokenizer-mode uvicorn-log-level video-pruning-method
    video-pruning-rate`,
  ),
  ...alike(
    { kind: "value", value: "JSON", read: String, help: "" },
    `additional-config attention-config compilation-config eplb-config kernel-config media-io-kwargs
    mm-tensor-refs-config model-loader-extra-config quantization-config`,
  ),
  ...alike({ kind: "value", value: "TYPE", read: String, clears: true, help: "" }, "lora-dtype"),
  ...alike({ kind: "list", value: "N...", read: String, help: "" }, "cuda-graph-sizes cudagraph-capture-sizes"),
};

/** Flags that would change results, or who is let in, and that Plumbline lacks. */
export const refusedFlags: Flags = {
  ...refused(
    "Merge the adapter into the model, and serve that",
    "default-mm-loras enable-tower-connector-lora lora-target-modules",
  ),
  ...refused("Put the tokenizer's files in the model's folder", "tokenizer tokenizer-revision skip-tokenizer-init"),
  ...refused("Set it through --hf-overrides", "rope-scaling rope-theta hf-config-path disable-sliding-window"),
  ...refused(
    "Plumbline runs no Python",
    "logits-processors middleware tool-parser-plugin reasoning-parser-plugin io-processor-plugin",
  ),
  ...refused("Run the tools in the client, and list them in the request", "tool-server"),
  ...refused("Send text or token ids", "enable-prompt-embeds"),
  ...refused("Send the images themselves", "enable-mm-embeds"),
  ...refused("Logprobs are always the model's own", "logprobs-mode"),
  ...refused(
    "Run whole replicas behind a router",
    "kv-transfer-config nnodes node-rank headless data-parallel-rank mm-encoder-only",
  ),
  ...refused("Do this in a proxy", "root-path ssl-ca-certs ssl-cert-reqs ssl-ciphers enable-ssl-refresh"),
};
