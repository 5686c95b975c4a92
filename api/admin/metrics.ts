// The metrics of /metrics, under vLLM's names.

import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { Labels } from "../../engine/metrics/labelled.ts";
import type { RequestMetrics } from "../../engine/metrics/request-metrics.ts";
import type { HttpMetrics } from "../http/http-metrics.ts";
import type { Traffic } from "../http/traffic.ts";
import { exposition, type Metric, type Value } from "./prometheus.ts";

type Row<Source> = readonly [name: string, help: string, read: (source: Source) => Value];

// biome-ignore format: a table reads best with one row a line
const PER_MODEL: readonly Row<ServedModel>[] = [
  ["vllm:num_requests_running", "Sequences that are being computed.", (m) => m.stats.running],
  ["vllm:num_requests_waiting", "Sequences that wait for a place.", (m) => m.stats.waiting],
  ["vllm:kv_cache_usage_perc", "The share of the cache in use, from 0 to 1.", (m) => m.stats.cacheUsage],
  ["vllm:prefix_cache_queries_total", "Tokens looked for in the prefix cache.", (m) => m.stats.prefixQueries],
  ["vllm:prefix_cache_hits_total", "Tokens found in the prefix cache.", (m) => m.stats.prefixHits],
  ["vllm:num_preemptions_total", "Times that a sequence gave up its place.", (m) => m.stats.preemptions],
  ["vllm:spec_decode_num_drafts_total", "Drafts made.", (m) => m.stats.drafts],
  ["vllm:spec_decode_num_draft_tokens_total", "Tokens drafted.", (m) => m.stats.draftTokens],
  ["vllm:spec_decode_num_accepted_tokens_total", "Drafted tokens that were right.", (m) => m.stats.acceptedTokens],
  ["plumbline:engine_up", "1 while the engine is up.", (m) => Number(m.healthy)],
  ["plumbline:engine_restarts_total", "Times that the engine was started again.", (m) => m.stats.restarts],
];

// biome-ignore format: as above
const PER_NAME: readonly Row<RequestMetrics>[] = [
  ["vllm:prompt_tokens_total", "Prompt tokens, cached or not.", (m) => m.promptTokens],
  ["vllm:prompt_tokens_cached_total", "Prompt tokens that were cached.", (m) => m.cachedTokens],
  ["vllm:generation_tokens_total", "Tokens generated.", (m) => m.outputTokens],
  ["vllm:request_prompt_tokens", "Length of a prompt.", (m) => m.lengths.prompt],
  ["vllm:request_generation_tokens", "Length of a reply.", (m) => m.lengths.output],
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
    series: models.map((model) => [labelsOf(model.names[0]), read(model)]),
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
        series: named.map((each) => [labelsOf(each.name), read(each.metrics)]),
      }),
    ),
    ...adapterInfo(models),
    ...PER_SERVER.map(([name, help, read]) => ({ name, help, series: read(http) })),
    {
      name: "vllm:request_success_total",
      help: "Sequences that are over, by why.",
      series: named.flatMap((each) =>
        Object.entries(each.metrics.outcomes).map(([why, count]) => [
          { ...labelsOf(each.name), finished_reason: why },
          count,
        ]),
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
