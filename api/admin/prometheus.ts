// Writes metrics in Prometheus's text format.

import type { Histogram, Summary } from "../../engine/metrics/histogram.ts";
import type { Labels } from "../../engine/metrics/labelled.ts";
import type { Tally } from "../../engine/protocol/stats.ts";

export type Value = number | Summary | (Tally & Pick<Histogram, "bounds">);

export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly series: readonly (readonly [Labels, Value])[];
}

function sample(name: string, labels: Labels, value: number): string {
  const pairs = Object.entries(labels).map(
    ([label, text]) => `${label}="${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`,
  );
  return `${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
}

/** As Python prints a float. Queries written for vLLM match `le="1.0"` as text. */
const spellBound = (bound: number): string => (Number.isInteger(bound) ? bound.toFixed(1) : `${bound}`);

function samples(name: string, labels: Labels, value: Value): string {
  if (typeof value === "number") return sample(name, labels, value);
  const totals = (count: number): string =>
    sample(`${name}_count`, labels, count) + sample(`${name}_sum`, labels, value.sum);
  if ("count" in value) return totals(value.count);
  let total = 0;
  const buckets = [...value.bounds.map(spellBound), "+Inf"].map((le, bucket) => {
    total += value.counts[bucket] ?? 0;
    return sample(`${name}_bucket`, { ...labels, le }, total);
  });
  return buckets.join("") + totals(total);
}

function typeOf(name: string, value: Value): string {
  if (typeof value === "object") return "count" in value ? "summary" : "histogram";
  return name.endsWith("_total") ? "counter" : "gauge";
}

/** Prometheus's text format, version 0.0.4. A metric with no series yet is left out. */
export function exposition(metrics: readonly Metric[]): string {
  return metrics
    .flatMap(({ name, help, series }) => [
      series[0] ? `# HELP ${name} ${help}\n# TYPE ${name} ${typeOf(name, series[0][1])}\n` : "",
      ...series.map(([labels, value]) => samples(name, labels, value)),
    ])
    .join("");
}
