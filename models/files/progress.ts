// Shows the progress of a download or a conversion.

export type Log = (line: string) => void;

export interface ProgressBar extends Disposable {
  add(bytes: number): void;
}

/** In decimal units, as the hub shows sizes. */
export function formatBytes(bytes: number): string {
  const power = [4, 3, 2, 1].find((each) => bytes >= 0.9995 * 1000 ** each) ?? 0;
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function formatDuration(seconds: number): string {
  if (seconds < 100) return `${Math.ceil(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const CLEAR_LINE = "\r\x1b[K";

/** Logs one line, then redraws another in place on a terminal, or logs it every ten seconds anywhere else. */
export function startProgress(title: string, total: number, log: Log): ProgressBar {
  const isTerminal = process.stderr.isTTY && process.env.TERM !== "dumb";
  const started = performance.now();
  let done = 0;
  log(`${title} (${formatBytes(total)})`);
  const show = (): void => {
    const rate = done / ((performance.now() - started) / 1000);
    const share = Math.min(100, Math.floor((100 * done) / total));
    const pace = done > 0 ? `, ${formatBytes(rate)}/s, ${formatDuration(Math.max(0, total - done) / rate)} left` : "";
    const line = `${share}% of ${formatBytes(total)}${pace}`;
    if (isTerminal) process.stderr.write(`${CLEAR_LINE}${line}`);
    else log(`${title}: ${line}`);
  };
  const timer = setInterval(show, isTerminal ? 200 : 10_000);
  return {
    add(bytes) {
      done += bytes;
    },
    [Symbol.dispose]() {
      clearInterval(timer);
      if (isTerminal) process.stderr.write(CLEAR_LINE);
    },
  };
}
