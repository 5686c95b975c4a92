// Shares prefill among clients: which prompt leads a step, and when a short one gets a short step of its own.

import type { Batchable, Running } from "./batch.ts";
import type { Client, Member } from "./shares.ts";

type Runner = Running<Batchable> & { readonly member: Member<unknown> };

/** A newcomer is light beside a client, or a request of its own client, that holds this many times its cells. */
const outweighed = 16;
/** A hybrid's checkpoints can cut a short prompt into this many steps. After them the others get one. */
const mostExpressSteps = 3;

export class PrefillTurns {
  private readonly last = new WeakMap<Client, { readonly turn: number; readonly wasOldest: boolean }>();
  private turns = 0;
  private expressSteps = 0;

  constructor(private readonly batchTokens: number) {}

  /** Those of `ready` that take part in this step. The first prefill among them is sure of half of the budget. */
  arrange<R extends Runner>(ready: R[]): R[] {
    const prefills = ready.filter(({ decoding }) => !decoding);
    const light = this.expressSteps < mostExpressSteps ? this.light(prefills, ready) : [];
    this.expressSteps = light.length > 0 ? this.expressSteps + 1 : 0;
    if (prefills.length === 0) return ready;
    const chosen = light.length > 0 ? light : prefills;
    const leader = this.leader(chosen);
    // A crowd of decoders makes a step long, so it sits this one out. A few cost little.
    const sitOut = light.length > 0 && ready.length - prefills.length > this.batchTokens / 8;
    const decoders = sitOut ? [] : ready.filter(({ decoding }) => decoding);
    return [...decoders, leader, ...chosen.filter((other) => other !== leader)];
  }

  /** The short prompts that would otherwise wait on a far heavier load. None goes ahead of a better priority. */
  private light<R extends Runner>(prefills: readonly R[], ready: readonly R[]): R[] {
    const short = prefills.filter(
      ({ sequence, entry }) => sequence.tokens.length - entry.tokens.length <= this.batchTokens / 4,
    );
    if (short.length === 0) return short;
    let [client, request, best] = [0, 0, Number.POSITIVE_INFINITY];
    for (const { member } of ready) {
      client = Math.max(client, member.request.client.cells);
      request = Math.max(request, member.request.cells);
      best = Math.min(best, member.request.priority);
    }
    return short.filter(
      ({ member: { request: own } }) =>
        own.priority === best && (own.client.cells * outweighed <= client || own.cells * outweighed <= request),
    );
  }

  /** Clients lead in turn. A client's turns alternate between its oldest prompt and its request that holds least. */
  private leader<R extends Runner>(prefills: readonly R[]): R {
    const turnOf = ({ member }: R): number => this.last.get(member.request.client)?.turn ?? 0;
    const oldest = prefills.reduce((best, next) =>
      (next.member.request.priority - best.member.request.priority || turnOf(next) - turnOf(best)) < 0 ? next : best,
    );
    const { client, priority } = oldest.member.request;
    let chosen = oldest;
    if (this.last.get(client)?.wasOldest ?? true) {
      for (const next of prefills) {
        const { request } = next.member;
        const isPeer = request.client === client && request.priority === priority;
        // Prompts of like size stay in order, so that the first of them ends sooner.
        if (isPeer && 2 * request.cells <= chosen.member.request.cells) chosen = next;
      }
    }
    this.last.set(client, { turn: ++this.turns, wasOldest: chosen === oldest });
    return chosen;
  }
}
