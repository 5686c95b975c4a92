// The metrics of /metrics, under vLLM's names.

import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { Labels } from "../../engine/metrics/labelled.ts";
import type { RequestMetrics } from "../../engine/metrics/request-metrics.ts";
import { tallyBounds } from "../../engine/protocol/stats.ts";
import type { HttpMetrics } from "../http/http-metrics.ts";
import type { Traffic } from "../http/traffic.ts";
import { cacheConfig } from "./cache-config.ts";
import { exposition, type Metric, type Value } from "./prometheus.ts";

/** One series, or one for each value of a label. */
type Reading = Value | { readonly by: string; readonly values: Readonly<Record<string, Value>> };
type Row<Source> = readonly [name: string, help: string, read: (source: Source) => Reading];

const tallied = ({ stats }: ServedModel, name: keyof typeof tallyBounds): Value => ({
  bounds: tallyBounds[name],
  ...stats[name],
});

function waitingByReason({ stats: { waiting, deferred = 0 } }: ServedModel): Reading {
  return { by: "reason", values: { capacity: waiting - deferred, deferred } };
}

/** The sources that this server lacks are there as 0, as they are in a vLLM without them. */
function hitsBySource({ stats: { prefixHits, swapHits } }: ServedModel): Reading {
  const values = { device: prefixHits - swapHits, host: swapHits, p2p: 0, disk: 0, external_unspecified: 0 };
  return { by: "source", values };
}

function promptsBySource({ promptTokens, cachedTokens }: RequestMetrics): Reading {
  const values = { local_compute: promptTokens - cachedTokens, local_cache_hit: cachedTokens, external_kv_transfer: 0 };
  return { by: "source", values };
}

// biome-ignore format: a table reads best with one row a line
const PER_MODEL: readonly Row<ServedModel>[] = [
  ["vllm:num_requests_running", "Sequences that are being computed.", (m) => m.stats.running],
  ["vllm:num_requests_waiting", "Sequences that wait for a place.", (m) => m.stats.waiting],
  ["vllm:num_requests_waiting_by_reason", "Those that wait, by what for.", waitingByReason],
  ["vllm:kv_cache_usage_perc", "The share of the cache in use, from 0 to 1.", (m) => m.stats.cacheUsage],
  ["vllm:prefix_cache_queries_total", "Tokens looked for in the prefix cache.", (m) => m.stats.prefixQueries],
  ["vllm:prefix_cache_hits_total", "Tokens found in the prefix cache.", (m) => m.stats.prefixHits],
  ["vllm:prompt_tokens_cached_by_source_total", "Those found, by where.", hitsBySource],
  ["vllm:iteration_tokens_total", "Tokens in a step.", (m) => tallied(m, "stepTokens")],
  ["vllm:request_num_preemptions", "Times that one sequence gave up its place.", (m) => tallied(m, "timesPreempted")],
  ["vllm:num_preemptions_total", "Times that a sequence gave up its place.", (m) => m.stats.preemptions],
  ["vllm:spec_decode_num_drafts_total", "Drafts made.", (m) => m.stats.drafts],
  ["vllm:spec_decode_num_draft_tokens_total", "Tokens drafted.", (m) => m.stats.draftTokens],
  ["vllm:spec_decode_num_accepted_tokens_total", "Drafted tokens that were right.", (m) => m.stats.acceptedTokens],
  ["plumbline:engine_up", "1 while the engine is up.", (m) => Number(m.healthy)],
  ["plumbline:model_loaded", "1 while the engine is up and not idle.", (m) => Number(m.healthy && !m.idle)],
  ["plumbline:engine_restarts_total", "Times that the engine was started again.", (m) => m.stats.restarts],
];

// biome-ignore format: as above
const PER_NAME: readonly Row<RequestMetrics>[] = [
  ["vllm:prompt_tokens_total", "Prompt tokens, cached or not.", (m) => m.promptTokens],
  ["vllm:prompt_tokens_cached_total", "Prompt tokens that were cached.", (m) => m.cachedTokens],
  ["vllm:prompt_tokens_by_source_total", "Prompt tokens, computed or cached.", promptsBySource],
  ["vllm:generation_tokens_total", "Tokens generated.", (m) => m.outputTokens],
  ["vllm:request_prompt_tokens", "Length of a prompt.", (m) => m.lengths.prompt],
  ["vllm:request_generation_tokens", "Length of a reply.", (m) => m.lengths.output],
  ["vllm:request_prefill_kv_computed_tokens", "The part of a prompt that was not cached.", (m) => m.lengths.computed],
  ["vllm:request_max_num_generation_tokens", "Length of a prompt's longest reply.", (m) => m.lengths.longestOutput],
  ["vllm:request_params_max_tokens", "The limit on a reply's length.", (m) => m.lengths.maxTokens],
  ["vllm:request_params_n", "The choices asked for a prompt.", (m) => m.choices],
  ["vllm:request_success_total", "Sequences that are over, by why.", (m) => ({ by: "finished_reason", values: m.outcomes })],
  ["vllm:time_to_first_token_seconds", "From arrival to the first token.", (m) => m.seconds.firstToken],
  ["vllm:inter_token_latency_seconds", "Between tokens, each at its reply's mean.", (m) => m.seconds.betweenTokens],
  ["vllm:request_time_per_output_token_seconds", "A reply's mean between tokens.", (m) => m.seconds.meanPerToken],
  ["vllm:e2e_request_latency_seconds", "From arrival to the last token.", (m) => m.seconds.whole],
  ["vllm:request_queue_time_seconds", "Waiting for a place.", (m) => m.seconds.queue],
  ["vllm:request_prefill_time_seconds", "From getting a place to the first token.", (m) => m.seconds.prefill],
  ["vllm:request_decode_time_seconds", "From the first token to the last.", (m) => m.seconds.decode],
  ["vllm:request_inference_time_seconds", "From getting a place to the last token.", (m) => m.seconds.inference],
];

// biome-ignore format: as above
const PER_SERVER: readonly (readonly [name: string, help: string, read: (http: HttpMetrics) => Metric["series"]])[] = [
  ["http_requests_total", "Requests, by route, method and class of status.", (h) => h.requests.map((s) => s.count)],
  ["http_request_duration_seconds", "Requests' times, by route.", (h) => h.seconds.map((s) => s)],
  ["http_request_duration_highr_seconds", "All requests' times, in finer buckets.", (h) => [[{}, h.allSeconds]]],
  ["http_request_size_bytes", "Bodies of requests.", (h) => h.bytes.map((s) => s.received)],
  ["http_response_size_bytes", "Bodies of answers.", (h) => h.bytes.map((s) => s.sent)],
  ["plumbline:request_failures_total", "Requests that were refused or failed.", (h) => h.failures.map((s) => s.count)],
  ["plumbline:key_prompt_tokens_total", "Prompt tokens, by key.", (h) => h.keyTokens.map((s) => s.prompt)],
  ["plumbline:key_prompt_tokens_cached_total", "Cached prompt tokens, by key.", (h) => h.keyTokens.map((s) => s.cached)],
  ["plumbline:key_generation_tokens_total", "Tokens generated, by key.", (h) => h.keyTokens.map((s) => s.output)],
];

const labelsOf = (name = ""): Labels => ({ engine: "0", model_name: name });

function seriesOf(labels: Labels, reading: Reading): Metric["series"] {
  if (typeof reading === "number" || !("by" in reading)) return [[labels, reading]];
  return Object.entries(reading.values).map(([text, value]) => [{ ...labels, [reading.by]: text }, value]);
}

/** Values are spelled as Python prints them. vLLM's has no `model_name`, without which two models' would clash. */
function cacheInfo({ names, engine: { facts } }: ServedModel): Metric["series"] {
  if (!facts?.cache) return [];
  const spell = (value: unknown): string => (value === true ? "True" : value === false ? "False" : `${value}`);
  const labels = Object.entries(cacheConfig(facts.cache)).map(([label, value]) => [label, spell(value)]);
  return [[{ ...Object.fromEntries(labels), ...labelsOf(names[0]) }, 1]];
}

/** vLLM's gauge, by which routers find the replica that has an adapter at work. Its value is the time. */
function adapterInfo(models: readonly ServedModel[]): Metric[] {
  const all = models.flatMap(({ adapters }) => adapters ?? []);
  if (all.length === 0) return [];
  const busy = all.flatMap((adapters) => adapters.all).filter(({ requests }) => requests > 0);
  const labels = {
    max_lora: `${all.reduce((sum, { options }) => sum + options.slots, 0)}`,
    running_lora_adapters: busy.map(({ name }) => name).join(","),
    waiting_lora_adapters: "",
  };
  return [
    {
      name: "vllm:lora_requests_info",
      help: "The adapters that have requests.",
      series: [[labels, Date.now() / 1000]],
    },
  ];
}

/** The text of /metrics. Every figure is already in this process, so it never waits for an engine. */
export function metricsText(models: readonly ServedModel[], traffic: Traffic, http: HttpMetrics): string {
  const metrics: Metric[] = PER_MODEL.map(([name, help, read]) => ({
    name,
    help,
    series: models.flatMap((model) => seriesOf(labelsOf(model.names[0]), read(model))),
  }));
  // An adapter's requests are counted under its own name. Its engine is its model's.
  const named = models.flatMap((model) => [
    { name: model.names[0], metrics: model.metrics },
    ...(model.adapters?.all ?? []),
  ]);
  metrics.push(
    ...PER_NAME.map(
      ([name, help, read]): Metric => ({
        name,
        help,
        series: named.flatMap((each) => seriesOf(labelsOf(each.name), read(each.metrics))),
      }),
    ),
    ...adapterInfo(models),
    ...PER_SERVER.map(([name, help, read]) => ({ name, help, series: read(http) })),
    { name: "vllm:cache_config_info", help: "The KV cache's size, in its labels.", series: models.flatMap(cacheInfo) },
    {
      name: "vllm:request_render_duration_seconds",
      help: "From arrival until the prompt is tokens.",
      series: named.flatMap(({ name = "", metrics }) =>
        seriesOf({ model_name: name }, { by: "request_type", values: metrics.renderSeconds }),
      ),
    },
    {
      name: "vllm:admission_rejections_total",
      help: "Requests refused because the queue was full.",
      series: [[{ reason: "max_num_queued_reqs" }, traffic.turnedAway]],
    },
    {
      name: "process_resident_memory_bytes",
      help: "Resident memory of the HTTP process, without its engines.",
      series: [[{}, process.memoryUsage.rss()]],
    },
  );
  return exposition(metrics);
}
