// vLLM's flags that Plumbline accepts with a warning.

import type { Flags } from "./flag.ts";
import { retired, unserved } from "./unserved.ts";

/** These tune machinery that is not here. They change speed or memory in vLLM, and no answer but for its rounding. */
const tuningFlags: Flags = {
  ...unserved(
    "",
    `additional-config{} aggregate-engine-logging all2all-backend= allow-deprecated-quantization api-server-count=
    async-scheduling async-scheduling-depth= attention-backend= attention-config{} block-size=
    cache-aware-admission-threshold= cache-aware-admission-window= code-revision= compilation-config{}
    config-format= cp-kv-cache-interleave-size= cpu-distributed-timeout-seconds= cudagraph-capture-sizes...
    data-parallel-address= data-parallel-backend= data-parallel-coordinator-startup-timeout-seconds=
    data-parallel-rpc-port= data-parallel-size-local= data-parallel-supervisor-port= dbo-decode-token-threshold=
    dbo-prefill-token-threshold= dbo-schedule= dcp-comm-backend= dcp-kv-cache-interleave-size= dcp-q-replicate
    decode-context-parallel-size= disable-chunked-mm-input disable-custom-all-reduce disable-hybrid-kv-cache-manager
    disable-log-stats disable-nccl-for-dp-synchronization distributed-executor-backend= distributed-timeout-seconds=
    dp-supervisor-probe-failure-threshold= dp-supervisor-probe-interval-s= dp-supervisor-probe-timeout-s=
    dp-sync-interval= ec-manager-config{} elastic-ep-max-dp-size= enable-batch-sharded-sampling
    enable-cumem-allocator enable-dbo enable-elastic-ep enable-ep-weight-filter enable-eplb
    enable-extensible-kv-cache enable-flash-late-interaction enable-flashinfer-autotune enable-hc-sp
    enable-layerwise-nvtx-tracing enable-mamba-cache-stochastic-rounding enable-mamba-shared-prefix-checkpoint
    enable-shm-tensor-arena encoder-cache-size= enforce-eager engram-config{} eplb-config{}
    expert-placement-strategy= fail-on-environ-validation fault-tolerance-config{} fully-sharded-loras
    gdn-prefill-backend= ignore-patterns... ir-op-priority{} jit-monitor-mode= jit-monitor-verbose
    kda-decode-backend= kda-prefill-backend= kernel-config{} kv-sharing-fast-prefill linear-backend= log-error-stack
    long-prefill-token-threshold= long-prefill-token-threshold-adaptive lora-dtype= lora-split-k-reduction=
    mamba-backend= mamba-block-size= mamba-cache-dtype= mamba-cache-philox-rounds= mamba-prefill-backend=
    mamba-ssm-cache-dtype= mamba-ssu-algorithm= master-addr= master-port= max-async-kv-loads-per-step=
    max-cudagraph-capture-size= max-num-inflight-kv-loads= max-parallel-loading-workers= mm-device-do-normalize
    mm-encoder-attn-backend= mm-encoder-attn-dtype= mm-encoder-fp8-scale-path= mm-encoder-fp8-scale-save-margin=
    mm-encoder-fp8-scale-save-path= mm-encoder-tp-mode= mm-hasher-algorithm= mm-ipc-gpu-memory-gb=
    mm-processor-cache-type= mm-processor-device= mm-shm-cache-buffer-name= mm-shm-cache-max-object-size-mb=
    mm-tensor-ipc= model-impl= model-loader-extra-config{} moe-backend= monokernel numa-bind numa-bind-cpus...
    numa-bind-nodes... optimization-level= performance-mode= pp-microbatch-min-tokens=
    prefill-context-parallel-size= prefill-schedule-interval= prefix-cache-retention-interval=
    prefix-caching-hash-algo= prefix-match-unit= pt-load-map-location{} ray-workers-use-nsight renderer-num-workers=
    replayssm-buffer-len= safetensors-load-strategy= safetensors-prefetch-block-size=
    safetensors-prefetch-num-threads= scheduler-reserve-full-isl shuffle-safetensors-files skip-mm-profiling
    sparse-indexer-topk-backend= specialize-active-lora stream-interval= swa-bounded-replay trust-remote-code
    ubatch-size= use-fp64-gumbel use-replayssm use-tqdm-on-load watchdog-config{} watermark=`,
  ),
  ...unserved(
    "",
    `calculate-kv-scales cuda-graph-sizes... disable-cascade-attn disable-frontend-multiprocessing
    enable-reasoning guided-decoding-backend= mamba-cache-mode= max-seq-len-to-capture= num-scheduler-steps=`,
    retired,
  ),
};

/** Where a user could miss what a flag does, its help says what happens instead, and is part of the warning. */
export const ignoredFlags: Flags = {
  ...tuningFlags,
  ...unserved(
    "Sleep is missing: /sleep and /wake_up answer 404. --unload-after-idle frees an idle model's memory",
    `enable-sleep-mode sleep-mode-backend= sleep-mode-offload-cudagraph sleep-preserve-parameter-names...
    enable-nccl-comm-suspend`,
  ),
  ...unserved("The /checkpoint routes are missing, and the server serves at once", "checkpoint-prepare-on-startup"),
  ...unserved(
    "The render routes are always on. The derender routes and /inference/v1/generate are missing",
    "enable-scale-out mm-tensor-refs-config{}",
  ),
  ...unserved(
    "That is always on",
    `enable-chunked-prefill enable-request-id-headers enable-server-load-tracking enable-tokenizer-info-endpoint
    enable-fault-tolerance`,
  ),
  ...unserved(
    "No traces are sent. A request's log line has its traceparent and its times",
    "otlp-traces-endpoint= collect-detailed-traces...",
  ),
  ...unserved(
    "Replies carry no metrics. A request's log line has its times, and /metrics the rest",
    "enable-per-request-metrics per-request-spec-decode-metrics=",
  ),
  ...unserved(
    "/metrics always has the same series and buckets",
    `custom-histogram-buckets{} show-hidden-metrics-for-version= kv-cache-metrics kv-cache-metrics-sample=
    cudagraph-metrics enable-mfu-metrics`,
  ),
  ...unserved(
    "No cache events are published, so a router must go by the prompts that it has sent",
    "kv-events-config{} ec-events-config{}",
  ),
  ...unserved(
    "The profiling routes are missing. PLUMBLINE_LOG=steps shows where the engine's time went",
    "profiler-config{} enable-logging-iteration-details",
  ),
  ...unserved(
    "Each request gets one log line, and prompts and replies are never logged",
    "enable-log-requests disable-log-requests enable-log-outputs enable-log-deltas max-log-len=",
  ),
  ...unserved("--disable-uvicorn-access-log drops the lines of all requests", "disable-access-log-for-endpoints="),
  ...unserved("/openapi.json is always served, and there is no /docs", "disable-fastapi-docs enable-offline-docs"),
  ...unserved(
    "A page that --allowed-origins lets in may use any method and header, and no cookies",
    "allow-credentials allowed-headers= allowed-methods=",
  ),
  ...unserved(
    "Requests have fixed limits, beside --max-num-queued-reqs and --max-request-memory: see docs/limits.md",
    "h11-max-header-count= h11-max-incomplete-event-size= max-tokenize-tokens= max-num-queued-tokens=",
  ),
  ...unserved("An idle stream always gets heartbeats", "sse-keep-alive-interval="),
  ...unserved("Replies have no system_fingerprint", "fingerprint-mode= fingerprint-value="),
  ...unserved(
    "A request with a chat_template is refused. Start a server with that --chat-template",
    "trust-request-chat-template",
  ),
  ...unserved(
    "The model's chat template writes the prompt, or --chat-template",
    "tokenizer-mode= chat-template-content-format= cohere-format= interleave-mm-strings",
  ),
  ...unserved(
    "An effort goes to the template as the nearest value that it takes",
    "reasoning-effort-map{} anthropic-disabled-thinking-effort=",
  ),
  ...unserved("Thoughts are always given as thinking blocks", "cohere-is-reasoning-model"),
  ...unserved(
    "The tools stay in the prompt, and no call is made. Leave them out of the request to hide them",
    "exclude-tools-when-tool-choice-none",
  ),
  ...unserved("Set seed in the request", "seed="),
  ...unserved("The checkpoint and --quantization set the precision", "dtype= quantization-config{}"),
  ...unserved("The model's own safetensors or GGUF are loaded", "load-format="),
  ...unserved("--kv-cache-dtype sets the type of every layer", "kv-cache-dtype-skip-layers..."),
  ...unserved("--kv-cache-tokens sets the size of the cache", "kv-cache-memory-bytes= num-gpu-blocks-override="),
  ...unserved("--swap-space sets the host memory for the cache", "kv-offloading-size= kv-offloading-backend="),
  ...unserved(
    "What does not fit on the GPU moves to the CPU by itself",
    `cpu-offload-gb= cpu-offload-params... offload-backend= offload-group-size= offload-num-in-group=
    offload-params... offload-prefetch-step=`,
  ),
  ...unserved(
    "An adapter's own files say what it changes: see docs/lora.md",
    `enable-lora-embedding-modules enable-mixed-moe-lora-format enable-moe-shared-loras max-expert-lora-rank=
    max-lora-cls-labels=`,
  ),
  ...unserved(
    "Images are decoded in one way, and there is no video",
    "media-io-kwargs{} video-pruning-method= video-pruning-rate=",
  ),
};
