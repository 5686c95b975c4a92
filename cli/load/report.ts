// Prints the summary of a load, as tables or as JSON.

import { printable } from "../client/printable.ts";
import type { Latency, Summary } from "./summary.ts";

const TITLES: Readonly<Record<Latency, string>> = {
  ttft: "First token (TTFT)",
  tpot: "Per output token (TPOT)",
  itl: "Inter-token (ITL)",
  e2el: "End to end (E2EL)",
  client_queue_time: "Queued in the client",
};

const MOST_REASONS = 5;

const figure = (value: number | null | undefined, digits = 0): string => value?.toFixed(digits) ?? "unknown";

const row = (title: string, ...cells: string[]): string =>
  title.padEnd(26) + cells.map((cell) => ` ${cell.padStart(9)}`).join("");

export function asTables({ totals, latencies, errors, warnings }: Summary, percents: readonly number[]): string {
  const cached = totals.total_cached_tokens;
  const counts = [
    row("Completed requests", figure(totals.completed)),
    row("Failed requests", figure(totals.failed)),
    row("Most at once", figure(totals.max_concurrent_requests)),
    row("Duration, s", figure(totals.duration, 2)),
    row("Input tokens", figure(totals.total_input_tokens)),
    ...(cached === null ? [] : [row("  of them cached", figure(cached))]),
    row("Output tokens", figure(totals.total_output_tokens)),
  ];
  const rates = [
    row("Requests a second", figure(totals.request_throughput, 2)),
    row("Output tokens a second", figure(totals.output_throughput, 1)),
    row("All tokens a second", figure(totals.total_token_throughput, 1)),
  ];
  const times = [...latencies].map(([name, spread]) => {
    const values = [spread?.mean, ...percents.map((percent) => spread?.percentile(percent))];
    return row(TITLES[name], ...values.map((value) => value?.toFixed(1) ?? "-"));
  });
  const notes = [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...errors.slice(0, MOST_REASONS).map(({ message, count }) => `${count} failed: ${printable(message)}`),
    ...(errors.length > MOST_REASONS ? [`--json lists ${errors.length - MOST_REASONS} more reasons.`] : []),
  ];
  const head = row("Milliseconds", "mean", ...percents.map((percent) => `p${percent}`));
  return [counts, rates, [head, ...times], notes]
    .map((lines) => lines.join("\n"))
    .join("\n\n")
    .trimEnd();
}

/** One line, so that runs can be appended to a file. It is ASCII, since it may quote the server to a terminal. */
export function asJson(settings: object, summary: Summary, percents: readonly number[]): string {
  const { totals, latencies, errors, warnings } = summary;
  const times = [...latencies].flatMap(([name, spread]) =>
    [
      ["mean", spread?.mean],
      ["median", spread?.percentile(50)],
      ["std", spread?.std],
      ...percents.map((percent) => [`p${percent}`, spread?.percentile(percent)]),
    ].map(([statistic, value]) => [`${statistic}_${name}_ms`, value ?? null]),
  );
  const json = JSON.stringify({ ...settings, ...totals, ...Object.fromEntries(times), errors, warnings });
  return json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
