// Draws the ratios to llama-server as an SVG.
import { median, type Result } from "./compare.ts";

const [left, span, rowHeight, top] = [80, 780, 44, 44];
const colours = { tuned: "#1f6feb", defaults: "#a5b4c8" };

/** The ratios as bars on a logarithmic scale, from the line at which the two servers are level. */
export function plot(results: readonly Result[]): string {
  // The peer's defaults are drawn only if every workload ran them.
  const hasDefaults = results.every(({ defaults }) => defaults.length > 0);
  const ratios = results.map(({ ours, tuned, defaults }) =>
    (hasDefaults ? [tuned, defaults] : [tuned]).map((peer) => median(peer) / median(ours)),
  );
  // The scale is in doublings, and covers every bar.
  const least = Math.log2(Math.min(0.8, ...ratios.flat()));
  const most = Math.log2(Math.max(4, ...ratios.flat()));
  const x = (ratio: number): number => Math.round(left + (span * (Math.log2(ratio) - least)) / (most - least));
  const [width, height] = [left + span + 70, top + results.length * rowHeight + 24];
  const bar = (ratio: number, y: number, colour: string): string =>
    `<rect x="${Math.min(x(1), x(ratio))}" y="${y}" width="${Math.abs(x(ratio) - x(1)) + 1}" height="15" fill="${colour}"/>` +
    `<text x="${Math.max(x(1), x(ratio)) + 6}" y="${y + 12}">${ratio.toFixed(2)}x</text>`;
  const grid = Array.from({ length: Math.floor(most) + 1 }, (_, power) => 2 ** power).map(
    (ratio) =>
      `<path d="M${x(ratio)} ${top - 6}V${height - 24}" stroke="${ratio === 1 ? "#444" : "#e3e3e3"}"/>` +
      `<text x="${x(ratio)}" y="${height - 8}" text-anchor="middle">${ratio}x</text>`,
  );
  const rows = results.map(({ name }, index) => {
    const y = top + index * rowHeight;
    const [tuned = 1, defaults] = ratios[index] ?? [];
    const bars =
      defaults === undefined
        ? bar(tuned, y + 8, colours.tuned)
        : bar(tuned, y, colours.tuned) + bar(defaults, y + 17, colours.defaults);
    return `<text x="${left - 8}" y="${y + 20}" text-anchor="end">${name}</text>${bars}`;
  });
  const key = (at: number, colour: string, label: string): string =>
    `<rect x="${at}" y="12" width="12" height="12" fill="${colour}"/><text x="${at + 18}" y="23">${label}</text>`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13">`,
    "<title>llama-server's time over Plumbline's</title>",
    `<rect width="${width}" height="${height}" fill="white"/>`,
    key(left, colours.tuned, "times as fast as llama-server, tuned"),
    ...(hasDefaults ? [key(left + 290, colours.defaults, "times as fast as its defaults")] : []),
    ...grid,
    ...rows,
    "</svg>\n",
  ].join("\n");
}
