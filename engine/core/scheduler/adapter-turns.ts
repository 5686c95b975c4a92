// A forward pass has one LoRA adapter, or none. This decides whose sequences have the next few.

import type { Client, Member } from "./shares.ts";

interface Runner {
  readonly member: Member<{ readonly adapter?: { readonly id: number } }>;
}

/** The base model's is 0. */
export const adapterOf = ({ member }: Runner): number => member.sequence.adapter?.id ?? 0;

/**
 * The client that has waited longest picks the adapter of its sequence that has waited longest. So many adapters gain a
 * client no more time, and neither do many clients an adapter.
 */
export class AdapterTurns {
  private readonly since = new WeakMap<Client | Member<unknown>, number>();
  private clock = 0;
  private adapter = 0;
  private stepsLeft = 0;

  /** The adapter for a step, given the sequences that could take part. A turn lasts up to `steps`. */
  choose(ready: readonly Runner[], steps: number): number {
    const [first] = ready;
    if (first === undefined) return this.adapter;
    if (ready.every((runner) => adapterOf(runner) === adapterOf(first))) {
      this.end();
      return adapterOf(first);
    }
    if (this.stepsLeft-- > 0 && ready.some((runner) => adapterOf(runner) === this.adapter)) return this.adapter;
    const longer = (a: Member<unknown>, b: Member<unknown>): number =>
      this.waitingSince(a.request.client) - this.waitingSince(b.request.client) ||
      this.waitingSince(a) - this.waitingSince(b);
    for (const { member } of ready) this.waitingSince(member);
    const leader = ready.reduce((best, next) => (longer(next.member, best.member) < 0 ? next : best));
    [this.adapter, this.stepsLeft] = [adapterOf(leader), steps - 1];
    const left = new Set(ready.filter((r) => adapterOf(r) !== this.adapter).map(({ member }) => member.request.client));
    left.delete(leader.member.request.client);
    for (const { member } of ready.filter((runner) => adapterOf(runner) === this.adapter)) {
      this.since.set(member, ++this.clock);
      if (!left.has(member.request.client)) this.since.set(member.request.client, this.clock);
    }
    return this.adapter;
  }

  /** Ends the turn. A step with prefill is as long as a whole one. */
  end(): void {
    this.stepsLeft = 0;
  }

  /** A newcomer joins the end of the line. */
  private waitingSince(waiter: Client | Member<unknown>): number {
    const since = this.since.get(waiter) ?? ++this.clock;
    this.since.set(waiter, since);
    return since;
  }
}
