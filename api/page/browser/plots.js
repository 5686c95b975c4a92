// The live plots of the server's metrics.

import { byId, make } from "./dom.js";
import { modelsIn, readMetrics } from "./metrics.js";

/**
 * @import { Reading } from "./metrics.js"
 * @typedef {(now: Reading, before: Reading) => number} Measure
 * @typedef {(readings: readonly Reading[], live: boolean) => void} Draw
 */

const SVG = "http://www.w3.org/2000/svg";
const WINDOW_SECONDS = 60;
/** After this long with no reading, the server may have been restarted unseen. */
const GAP_SECONDS = 3;

/**
 * @param {string} title
 * @param {number} leastTop The vertical axis runs from 0 to this, or to the largest value if that is more.
 * @param {Record<string, Measure>} measures By the text that follows each one's figure.
 * @returns {Draw}
 */
function plot(title, leastTop, measures) {
  const series = Object.entries(measures).map(([unit, measure], index) => {
    const line = document.createElementNS(SVG, "polyline");
    line.classList.add(`series-${index}`);
    return { unit, measure, line, figure: make("span", { className: `series-${index}` }) };
  });
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", "0 0 1 1");
  picture.setAttribute("preserveAspectRatio", "none");
  picture.ariaHidden = "true";
  picture.append(...series.map(({ line }) => line));
  const caption = make("figcaption", {}, title, ...series.map(({ figure }) => figure));
  byId("plots", HTMLElement).append(make("figure", {}, caption, picture));

  return (readings, live) => {
    const end = performance.now() / 1000;
    /** @param {Measure} measure */
    const valuesOf = (measure) => readings.map((now, index) => measure(now, readings[index - 1] ?? now));
    const top = Math.max(leastTop, ...series.flatMap(({ measure }) => valuesOf(measure)));
    for (const { unit, measure, line, figure } of series) {
      const values = valuesOf(measure);
      const points = readings.map(({ seconds }, index) => [
        1 - (end - seconds) / WINDOW_SECONDS,
        1 - (values[index] ?? 0) / top,
      ]);
      line.setAttribute("points", points.join(" "));
      figure.textContent = `${live ? Math.round(values.at(-1) ?? 0) : "–"}${unit}`;
    }
  };
}

/**
 * Zero for nothing in no time, and for a counter that a restart has set back.
 * @param {number} part
 * @param {number} whole
 */
const ratio = (part, whole) => (part > 0 && whole > 0 ? part / whole : 0);

/**
 * Reads /metrics once a second, for as long as the page is in view.
 * @param {() => void} onChange Called when the server may have gone, come back or changed its models.
 */
export async function runPlots(onChange) {
  const plots = [
    plot("Speed", 10, {
      " tokens/s": (now, before) => ratio(now.tokens - before.tokens, now.seconds - before.seconds),
    }),
    plot("Queue", 2, { " running": (now) => now.running, " waiting": (now) => now.waiting }),
    plot("Cache", 100, { "% full": (now) => 100 * now.used, "% hits": (now) => 100 * ratio(now.hits, now.queries) }),
  ];
  /** @type {Reading[]} */
  let readings = [];
  /** @type {{ models: string | undefined, seconds: number } | undefined} */
  let last;
  for (;;) {
    const text = await fetch("metrics", { signal: AbortSignal.timeout(5000) })
      .then((response) => (response.ok ? response.text() : undefined))
      .catch(() => undefined);
    const seconds = performance.now() / 1000;
    const models = text && modelsIn(text);
    if (last && (models !== last.models || seconds - last.seconds > GAP_SECONDS)) onChange();
    last = { models, seconds };
    readings = readings.filter((reading) => seconds - reading.seconds < WINDOW_SECONDS);
    if (text !== undefined) readings.push(readMetrics(text, seconds));
    for (const draw of plots) draw(readings, text !== undefined);
    // A hidden page gets no animation frames.
    await new Promise((wake) => setTimeout(() => requestAnimationFrame(wake), 1000));
  }
}
