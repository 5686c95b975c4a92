// Accounts for the memory that requests hold. When it runs out, the client that holds most loses its largest request.

export interface Account {
  /** Notes more bytes, or fewer if negative. */
  hold(bytes: number): void;
  /** Whether it may take more for work that could wait. No client gets over half that way, and no request a third. */
  mayHold(bytes: number): boolean;
  close(): void;
}

interface Entry {
  bytes: number;
  /** Must close the account. `alone` says that the request would not fit even in an idle server. */
  evict(alone: boolean): void;
}

interface Holder {
  bytes: number;
  readonly entries: Set<Entry>;
}

/** The last of the largest. */
const largest = <T extends { bytes: number }>(items: IteratorObject<T>): T =>
  items.reduce((best, next) => (next.bytes >= best.bytes ? next : best));

export class RequestMemory {
  bytes = 0;
  private readonly clients = new Map<string, Holder>();

  constructor(readonly most: number) {}

  open(client: string, evict: Entry["evict"]): Account {
    const holder = this.clients.get(client) ?? { bytes: 0, entries: new Set() };
    const entry = { bytes: 0, evict };
    this.clients.set(client, holder);
    holder.entries.add(entry);
    const add = (bytes: number): void => {
      if (!holder.entries.has(entry)) return;
      entry.bytes += bytes;
      holder.bytes += bytes;
      this.bytes += bytes;
    };
    return {
      hold: (bytes) => {
        add(bytes);
        if (entry.bytes > this.most) evict(true);
        while (this.bytes > this.most) largest(largest(this.clients.values()).entries.values()).evict(false);
      },
      mayHold: (bytes) => entry.bytes + holder.bytes + this.bytes + 3 * bytes <= this.most,
      close: () => {
        add(-entry.bytes);
        if (holder.entries.delete(entry) && holder.entries.size === 0) this.clients.delete(client);
      },
    };
  }
}
