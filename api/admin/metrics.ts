// The metrics of /metrics, under vLLM's names.

import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { Histogram } from "../../engine/metrics/histogram.ts";
import type { Traffic } from "../http/traffic.ts";
import { exposition, type Labels, type Metric } from "./prometheus.ts";

type Row = readonly [name: string, help: string, read: (model: ServedModel) => number | Histogram];

// biome-ignore format: a table reads best with one row a line
const PER_MODEL: readonly Row[] = [
  ["vllm:num_requests_running", "Sequences that are being computed.", (m) => m.stats.running],
  ["vllm:num_requests_waiting", "Sequences that wait for a place.", (m) => m.stats.waiting],
  ["vllm:kv_cache_usage_perc", "The share of the cache in use, from 0 to 1.", (m) => m.stats.cacheUsage],
  ["vllm:prefix_cache_queries_total", "Tokens looked for in the prefix cache.", (m) => m.stats.prefixQueries],
  ["vllm:prefix_cache_hits_total", "Tokens found in the prefix cache.", (m) => m.stats.prefixHits],
  ["vllm:num_preemptions_total", "Times that a sequence gave up its place.", (m) => m.stats.preemptions],
  ["vllm:spec_decode_num_drafts_total", "Drafts made.", (m) => m.stats.drafts],
  ["vllm:spec_decode_num_draft_tokens_total", "Tokens drafted.", (m) => m.stats.draftTokens],
  ["vllm:spec_decode_num_accepted_tokens_total", "Drafted tokens that were right.", (m) => m.stats.acceptedTokens],
  ["vllm:prompt_tokens_total", "Prompt tokens, cached or not.", (m) => m.metrics.promptTokens],
  ["vllm:prompt_tokens_cached_total", "Prompt tokens that were cached.", (m) => m.metrics.cachedTokens],
  ["vllm:generation_tokens_total", "Tokens generated.", (m) => m.metrics.outputTokens],
  ["vllm:request_prompt_tokens", "Length of a prompt.", (m) => m.metrics.lengths.prompt],
  ["vllm:request_generation_tokens", "Length of a reply.", (m) => m.metrics.lengths.output],
  ["vllm:time_to_first_token_seconds", "From arrival to the first token.", (m) => m.metrics.seconds.firstToken],
  ["vllm:inter_token_latency_seconds", "Between tokens, each at its reply's mean.", (m) => m.metrics.seconds.betweenTokens],
  ["vllm:request_time_per_output_token_seconds", "A reply's mean between tokens.", (m) => m.metrics.seconds.meanPerToken],
  ["vllm:e2e_request_latency_seconds", "From arrival to the last token.", (m) => m.metrics.seconds.whole],
  ["vllm:request_queue_time_seconds", "Waiting for a place.", (m) => m.metrics.seconds.queue],
  ["vllm:request_prefill_time_seconds", "From getting a place to the first token.", (m) => m.metrics.seconds.prefill],
  ["vllm:request_decode_time_seconds", "From the first token to the last.", (m) => m.metrics.seconds.decode],
  ["vllm:request_inference_time_seconds", "From getting a place to the last token.", (m) => m.metrics.seconds.inference],
  ["plumbline:engine_up", "1 while the engine is up.", (m) => Number(m.healthy)],
  ["plumbline:engine_restarts_total", "Times that the engine was started again.", (m) => m.stats.restarts],
];

const labelsOf = ({ names: [name = ""] }: ServedModel): Labels => ({ engine: "0", model_name: name });

/** The text of /metrics. Every figure is already in this process, so it never waits for an engine. */
export function metricsText(models: readonly ServedModel[], traffic: Traffic): string {
  const metrics: Metric[] = PER_MODEL.map(([name, help, read]) => ({
    name,
    help,
    series: models.map((model) => [labelsOf(model), read(model)]),
  }));
  metrics.push(
    {
      name: "vllm:request_success_total",
      help: "Sequences that are over, by why.",
      series: models.flatMap((model) =>
        Object.entries(model.metrics.outcomes).map(([why, count]) => [
          { ...labelsOf(model), finished_reason: why },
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
