// Writes metrics in Prometheus's text format.

import type { Histogram } from "../../engine/metrics/histogram.ts";

export type Labels = Readonly<Record<string, string>>;

export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly series: readonly (readonly [Labels, number | Histogram])[];
}

function sample(name: string, labels: Labels, value: number): string {
  const pairs = Object.entries(labels).map(
    ([label, text]) => `${label}="${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`,
  );
  return `${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
}

/** As Python prints a float. Queries written for vLLM match `le="1.0"` as text. */
const spellBound = (bound: number): string => (Number.isInteger(bound) ? bound.toFixed(1) : `${bound}`);

function histogramSamples(name: string, labels: Labels, { bounds, counts, sum }: Histogram): string {
  let total = 0;
  const buckets = [...bounds.map(spellBound), "+Inf"].map((le, bucket) => {
    total += counts[bucket] ?? 0;
    return sample(`${name}_bucket`, { ...labels, le }, total);
  });
  return buckets.join("") + sample(`${name}_count`, labels, total) + sample(`${name}_sum`, labels, sum);
}

function typeOf({ name, series }: Metric): string {
  if (typeof series[0]?.[1] === "object") return "histogram";
  return name.endsWith("_total") ? "counter" : "gauge";
}

/** Prometheus's text format, version 0.0.4. */
export function exposition(metrics: readonly Metric[]): string {
  return metrics
    .flatMap((metric) => [
      `# HELP ${metric.name} ${metric.help}\n# TYPE ${metric.name} ${typeOf(metric)}\n`,
      ...metric.series.map(([labels, value]) =>
        typeof value === "number" ? sample(metric.name, labels, value) : histogramSamples(metric.name, labels, value),
      ),
    ])
    .join("");
}
