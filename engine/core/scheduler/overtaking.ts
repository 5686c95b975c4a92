// Decides, in one round of admissions, who may still be tried after a sequence ahead of them has found no room.

import type { Client, Member } from "./shares.ts";

type Sized = Member<{ readonly tokens: readonly number[] }>;

/** Each failure lowers the length that is still tried by this factor, which keeps a round short. */
const narrowing = 0.75;
/** Fractions of the cache: the longest sequence that overtakes its own client's, and all those together. */
const own = { longest: 1 / 32, together: 1 / 8 };

export class Overtaking<M extends Sized> {
  /** Those that found too few cells. */
  readonly passed: M[] = [];
  private priority = Number.POSITIVE_INFINITY;
  private longest = Number.POSITIVE_INFINITY;
  /** For a client with a sequence that found no room, the longest of its others that is still tried. */
  private readonly longestOf = new Map<Client, number>();
  /** Once the slots have run out, the clients that can still move one from a request of theirs to another. */
  private movers: Set<Client> | undefined;

  constructor(
    private readonly cells: number,
    private readonly running: () => readonly { readonly member: M; readonly overtook: readonly M[] }[],
  ) {}

  readonly allows = ({ sequence: { tokens }, request: { client, priority } }: M): boolean =>
    priority <= this.priority &&
    (this.movers?.has(client) ?? true) &&
    tokens.length <= Math.min(this.longest, this.longestOf.get(client) ?? this.longest);

  /** Nobody is left to try. */
  get over(): boolean {
    return this.movers?.size === 0;
  }

  foundNoSlot({ request }: M): void {
    this.priority = request.priority;
    this.movers ??= new Set(
      this.running().flatMap(({ member }) => (member.request.slots > 1 ? member.request.client : [])),
    );
    this.movers.delete(request.client);
  }

  foundNoCells(member: M): void {
    this.priority = member.request.priority;
    this.longest = member.sequence.tokens.length * narrowing;
    this.passed.push(member);
    this.review(member.request.client);
  }

  /** Call it after each admission. */
  review(client: Client): void {
    if (!this.passed.some(({ request }) => request.client === client)) return;
    let room = this.cells * own.together;
    for (const { member, overtook } of this.running()) {
      if (member.request.client === client && overtook.length > 0) room -= member.cells;
    }
    this.longestOf.set(client, Math.min(room, this.cells * own.longest));
  }
}
