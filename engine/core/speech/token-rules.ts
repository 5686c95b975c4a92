// Which tokens Whisper may write next: each segment is a time, some text, and a later time.

import type { Speech } from "../../../models/metadata/speech.ts";

const NEVER = Number.NEGATIVE_INFINITY;

/** Rules out in `logits` what cannot follow the tokens that are `written`. */
export function applyRules(
  logits: Float32Array,
  written: readonly number[],
  { tokens: { end, noTimes }, suppressed, latestStart }: Pick<Speech, "tokens" | "suppressed" | "latestStart">,
): void {
  const firstTime = noTimes + 1;
  const isTime = (token: number): boolean => token >= firstTime;
  for (const token of suppressed) logits[token] = NEVER;
  // Languages and tasks are never text, though not every checkpoint lists them.
  logits.fill(NEVER, end + 1, firstTime);
  const last = written.at(-1);
  if (last === undefined) {
    logits.fill(NEVER, 0, firstTime).fill(NEVER, firstTime + latestStart + 1);
    return;
  }
  if (isTime(last) && isTime(written.at(-2) ?? firstTime)) {
    logits.fill(NEVER, firstTime);
    return;
  }
  if (isTime(last)) logits.fill(NEVER, 0, end).fill(NEVER, firstTime, last);
  else logits.fill(NEVER, firstTime, (written.findLast(isTime) ?? noTimes) + 1);
  // A time's probability is spread over its neighbours, so together they compete with the best of the other tokens.
  if (logSumExp(logits.subarray(firstTime)) > largest(logits.subarray(0, firstTime))) logits.fill(NEVER, 0, firstTime);
}

function largest(values: Float32Array): number {
  let top = NEVER;
  for (let at = 0; at < values.length; at++) if ((values[at] as number) > top) top = values[at] as number;
  return top;
}

export function logSumExp(values: Float32Array): number {
  const top = largest(values);
  let sum = 0;
  for (let at = 0; at < values.length; at++) sum += Math.exp((values[at] as number) - top);
  return top === NEVER ? NEVER : top + Math.log(sum);
}
