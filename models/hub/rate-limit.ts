// Reads from a refusal's headers how long the hub wants a client to wait.

/** `RateLimit` lists quotas as `"api";r=REMAINING;t=SECONDS`. `Retry-After` is seconds, or a date. */
export function secondsToWait(status: number, headers: Headers, now = Date.now()): number | undefined {
  const quotas = status === 429 ? (headers.get("ratelimit")?.split(",") ?? []) : [];
  const spent = quotas.filter((quota) => /;\s*r\s*=\s*0\b/.test(quota));
  const resets = spent.flatMap((quota) => /;\s*t\s*=\s*(\d+)/.exec(quota)?.[1] ?? []).map(Number);
  if (resets.length > 0) return Math.max(...resets);
  const after = headers.get("retry-after")?.trim() ?? "";
  if (/^\d+$/.test(after)) return Number(after);
  const date = /GMT$/.test(after) ? Date.parse(after) : Number.NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, Math.ceil((date - now) / 1000));
}
