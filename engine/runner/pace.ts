import type { Allowance, Feed } from "./scheduler.ts";

/** A step with prompt tokens may take this many times as long as one without. */
const stretch = 4;
/** Nobody notices a pause this short, so a fast device need not cut prompts finer. */
const unnoticedMs = 50;
const smallestChunk = 16;

function blend(average: number | undefined, sample: number, weight: number): number {
  return average === undefined ? sample : average + weight * (sample - average);
}

/** Learns from measured steps what a prompt token and a drafted token cost, beside the decoding that they delay. */
export class Pace {
  private decodeMs: number | undefined;
  private promptTokenMs: number | undefined;
  private draftTokenMs: number | undefined;
  private decoders = 1;

  get allowance(): Allowance {
    const { decodeMs = 0, promptTokenMs, draftTokenMs = decodeMs / 4 } = this;
    const prefill = promptTokenMs === undefined ? 0 : Math.max(unnoticedMs, (stretch - 1) * decodeMs) / promptTokenMs;
    // A kept draft saves one sequence's share of a step. The cap lets sure drafts through, which correct a bad estimate.
    const odds = decodeMs > 0 ? (draftTokenMs * this.decoders) / decodeMs : 1;
    return { prefill: Math.max(smallestChunk, Math.floor(prefill)), draftOdds: Math.min(0.8, Math.max(0.15, odds)) };
  }

  observe(feeds: readonly Feed<unknown>[], milliseconds: number): void {
    let [decoders, prompt, extra] = [0, 0, 0];
    for (const { decoding, start, end, draft } of feeds) {
      if (decoding) decoders++;
      if (decoding) extra += end - start - 1 + draft.length;
      else prompt += end - start;
    }
    if (decoders > 0) this.decoders = decoders;
    const beyond = Math.max(milliseconds / 20, milliseconds - (this.decodeMs ?? 0));
    if (prompt >= smallestChunk) this.promptTokenMs = blend(this.promptTokenMs, beyond / prompt, 0.5);
    else if (prompt > 0) return;
    else if (extra > 0) this.draftTokenMs = blend(this.draftTokenMs, beyond / extra, 0.2);
    else this.decodeMs = blend(this.decodeMs, milliseconds, 0.2);
  }
}
