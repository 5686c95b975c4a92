// Parses the text of /metrics.

/**
 * @typedef {{ seconds: number, running: number, waiting: number, used: number } & Counters} Reading
 * @typedef {{ tokens: number, hits: number, queries: number }} Counters
 */

/**
 * The models that have figures, as one text to compare.
 * @param {string} text
 * @returns {string}
 */
export const modelsIn = (text) => [...new Set(text.match(/model_name="(?:\\.|[^"\\])*"/g))].join();

/**
 * The whole server's figures, from lines such as `vllm:num_requests_running{model_name="a"} 2`.
 * @param {string} text
 * @param {number} seconds When the text was fetched.
 * @returns {Reading}
 */
export function readMetrics(text, seconds) {
  const series = [...text.matchAll(/^vllm:(\w+)(?:\{[^\n]*\})? (\S+)$/gm)];
  /** @param {string} name */
  const values = (name) => series.filter((found) => found[1] === name).map((found) => Number(found[2]));
  /** @param {string} name */
  const total = (name) => values(name).reduce((sum, value) => sum + value, 0);
  return {
    seconds,
    running: total("num_requests_running"),
    waiting: total("num_requests_waiting"),
    // Despite its name it is a fraction. Each model has a cache of its own, and the fullest is the one that matters.
    used: Math.max(0, ...values("kv_cache_usage_perc")),
    tokens: total("generation_tokens_total"),
    hits: total("prefix_cache_hits_total"),
    queries: total("prefix_cache_queries_total"),
  };
}
