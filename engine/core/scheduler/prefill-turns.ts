// Chooses the prompt that leads a step's prefill, and so is sure of half of its budget.

import type { Client, Member } from "./shares.ts";

/** Clients lead in turn. A client's turns alternate between its oldest prompt and its request that holds least. */
export class PrefillTurns {
  private readonly last = new WeakMap<Client, { readonly turn: number; readonly wasOldest: boolean }>();
  private turns = 0;

  /** `prefills` is in order of admission, and not empty. */
  leader<P extends { readonly member: Member<unknown> }>(prefills: readonly P[]): P {
    const turnOf = ({ member }: P): number => this.last.get(member.request.client)?.turn ?? 0;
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
