// Who holds the slots and the KV cache, and whose turn it is: sequences, grouped by request and by client.

import type { Origin } from "../../protocol/job.ts";

/** Slots and cells. A cell that several sequences share is counted for one of them. */
export interface Holding {
  slots: number;
  cells: number;
}

export interface Client extends Holding {
  readonly name: string;
  requests: number;
  /** When it arrived, or last had a sequence admitted. */
  served: number;
}

export interface Request<S> extends Holding {
  readonly id: number;
  readonly client: Client;
  readonly priority: number;
  readonly arrived: number;
  members: number;
  /** Those that could run now, in order of arrival. */
  readonly waiting: Member<S>[];
}

/** A sequence, from its arrival to its end. */
export interface Member<S> {
  readonly sequence: S;
  readonly request: Request<S>;
  readonly arrived: number;
  /** How many cells it is charged for while it runs. */
  cells: number;
  /** The most tokens that it has had in the cache, or -1 if it has never run. */
  reached: number;
  /** How many times in a row it was its client's last, and was preempted in prefill or as soon as it could be. */
  setbacks: number;
  /** How many times it has given way to another. */
  preemptions: number;
}

export class Shares<S> {
  private readonly clients = new Map<string, Client>();
  private readonly requests = new Map<number, Request<S>>();
  /** The requests that have a waiting member. */
  private readonly queue = new Set<Request<S>>();
  private clock = 0;
  /** It found too few cells when its client held none of its own. It stays first in line until it is admitted. */
  creditor: Member<S> | undefined;

  constructor(private readonly whole: Readonly<Holding>) {}

  /** The larger of its two fractions, of the slots and of the cache. */
  shareOf({ slots, cells }: Holding): number {
    return Math.max(slots / this.whole.slots, cells / this.whole.cells);
  }

  /** With no origin, a sequence is a request by itself. */
  join(sequence: S, origin: Origin | undefined): Member<S> {
    const arrived = ++this.clock;
    const { client: name = "", request: id = -arrived, priority = 0 } = origin ?? {};
    const client = this.clients.get(name) ?? { name, requests: 0, served: arrived, slots: 0, cells: 0 };
    const known = this.requests.get(id);
    const request = known ?? { id, client, priority, arrived, members: 0, waiting: [], slots: 0, cells: 0 };
    if (known === undefined) client.requests++;
    request.members++;
    this.clients.set(name, client);
    this.requests.set(id, request);
    return { sequence, request, arrived, cells: 0, reached: -1, setbacks: 0, preemptions: 0 };
  }

  /** For a member that is not running. */
  leave(member: Member<S>): void {
    const { request } = member;
    this.dequeue(member);
    if (--request.members > 0) return;
    this.requests.delete(request.id);
    if (--request.client.requests === 0) this.clients.delete(request.client.name);
  }

  enqueue(member: Member<S>): void {
    const { waiting } = member.request;
    waiting.splice(waiting.findLastIndex(({ arrived }) => arrived < member.arrived) + 1, 0, member);
    this.queue.add(member.request);
  }

  dequeue(member: Member<S>): void {
    const { waiting } = member.request;
    const index = waiting.indexOf(member);
    if (index >= 0) waiting.splice(index, 1);
    if (member === this.creditor) this.creditor = undefined;
    if (waiting.length === 0) this.queue.delete(member.request);
  }

  /** Records that a running member holds `cells`, and that it has taken (1) or given up (-1) its slot. */
  charge(member: Member<S>, cells: number, slots: -1 | 0 | 1 = 0): void {
    const { request } = member;
    request.slots += slots;
    request.cells += cells - member.cells;
    request.client.slots += slots;
    request.client.cells += cells - member.cells;
    member.cells = cells;
    if (slots > 0) request.client.served = ++this.clock;
  }

  /** The next to be admitted, of the requests' first waiting members that are `eligible`. */
  next(eligible: (member: Member<S>) => boolean): Member<S> | undefined {
    let best: Member<S> | undefined;
    for (const request of this.queue) {
      const member = request.waiting[0] as Member<S>;
      if ((best === undefined || this.compare(request, best.request) < 0) && eligible(member)) best = member;
    }
    return best;
  }

  /** By priority, then the creditor, the client that holds least, its request with the fewest slots, the oldest. */
  private compare(a: Request<S>, b: Request<S>): number {
    if (a.priority !== b.priority) return a.priority - b.priority;
    if (this.creditor?.request === a) return -1;
    if (this.creditor?.request === b) return 1;
    if (a.client === b.client) return a.slots - b.slots || a.arrived - b.arrived;
    return this.shareOf(a.client) - this.shareOf(b.client) || a.client.served - b.client.served;
  }
}
