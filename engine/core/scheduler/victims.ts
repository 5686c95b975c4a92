// Chooses which running sequences are preempted: for a waiting one that is owed room, or because the cache is full.

import type { Holding, Member, Shares } from "./shares.ts";

/** A running sequence, as a possible victim. */
export interface Holder<S> {
  readonly member: Member<S>;
  /** It has not yet made up for a preemption, so fairness does not preempt it. */
  readonly shielded: boolean;
  /** The waiting sequences that it was admitted ahead of. Its cells are on loan from them. */
  readonly overtook: readonly Member<S>[];
}

/** A waiting sequence, the cells that it would take, and what is missing for it. */
export interface Claim<S> {
  readonly member: Member<S>;
  readonly cells: number;
  readonly lacks: Readonly<Holding>;
}

/** To be left with less than the claimant, a client or a request must now hold this many times as many cells. */
const outweighs = { client: 2, request: 16 };

/** Holdings as they would be after the preemptions that are planned. */
class Outlook {
  private readonly changed = new Map<Holding, Holding>();

  of(group: Holding): Readonly<Holding> {
    return this.changed.get(group) ?? group;
  }

  remove({ request, cells }: Member<unknown>): void {
    for (const group of [request, request.client]) {
      this.changed.set(group, { slots: this.of(group).slots - 1, cells: this.of(group).cells - cells });
    }
  }
}

/** Positive if `a` should go before `b`: the worst priority, the largest client, its spare choices, the youngest. */
function worse<S>(a: Member<S>, b: Member<S>, resource: keyof Holding, outlook: Outlook): number {
  const spare = ({ request }: Member<S>): number => (outlook.of(request).slots > 1 ? outlook.of(request)[resource] : 0);
  return (
    a.request.priority - b.request.priority ||
    outlook.of(a.request.client)[resource] - outlook.of(b.request.client)[resource] ||
    spare(a) - spare(b) ||
    a.arrived - b.arrived
  );
}

function worst<S, H extends Holder<S>>(holders: H[], resource: keyof Holding, outlook: Outlook): H | undefined {
  let found: H | undefined;
  for (const holder of holders) {
    if (found === undefined || worse(holder.member, found.member, resource, outlook) > 0) found = holder;
  }
  return found;
}

/** The sequence to preempt when those that run have outgrown the cache. */
export function overflowVictim<S, H extends Holder<S>>(holders: H[]): H | undefined {
  const last = Math.max(...holders.map(({ member }) => member.request.priority));
  const least = holders.filter(({ member }) => member.request.priority === last);
  const exposed = least.filter(({ shielded }) => !shielded);
  return worst(exposed.length > 0 ? exposed : least, "cells", new Outlook());
}

/** Whether the victim has more than its share beside the claimant. It then has no such claim in return. */
function owes<S>(victim: Member<S>, claim: Claim<S>, resource: keyof Holding, outlook: Outlook, shares: Shares<S>) {
  const [loser, winner] = [victim.request, claim.member.request];
  if (loser === winner) return false;
  const level = loser.client === winner.client ? "request" : "client";
  const theirs = outlook.of(level === "client" ? loser.client : loser);
  const before = outlook.of(level === "client" ? winner.client : winner);
  const mine = { slots: before.slots + 1, cells: before.cells + claim.cells };
  if (shares.shareOf(theirs) < shares.shareOf(mine)) return false;
  if (resource === "cells") {
    return theirs.cells - victim.cells >= mine.cells || theirs.cells >= outweighs[level] * mine.cells;
  }
  // A single slot cannot be divided, so there another client's new request interrupts.
  const interrupts = level === "client" && claim.member.reached < 0 && shares.shareOf({ slots: 1, cells: 0 }) === 1;
  return theirs.slots > mine.slots || interrupts;
}

/** The sequences whose preemption makes room for the claim. Undefined if it is not owed that much. */
export function victimsFor<S, H extends Holder<S>>(claim: Claim<S>, holders: H[], shares: Shares<S>): H[] | undefined {
  const outlook = new Outlook();
  const victims = new Set<H>();
  const lacks = { ...claim.lacks };
  while (lacks.cells > 0 || lacks.slots > 0) {
    const resource = lacks.cells > 0 ? "cells" : "slots";
    const liable = holders.filter((holder) => {
      if (victims.has(holder) || holder.member.request.priority < claim.member.request.priority) return false;
      if (holder.overtook.includes(claim.member)) return true;
      return !holder.shielded && owes(holder.member, claim, resource, outlook, shares);
    });
    const victim = worst(liable, resource, outlook);
    if (victim === undefined) return undefined;
    victims.add(victim);
    outlook.remove(victim.member);
    lacks.slots--;
    lacks.cells -= victim.member.cells;
  }
  return [...victims];
}
