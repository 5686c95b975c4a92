// Bounds the fetches that are under way, in all and for each client. The client with fewest gets the next turn.

type Start = () => void;

interface Client {
  readonly running: Set<Start>;
  readonly waiting: Set<Start>;
}

export class FetchTurns {
  private readonly clients = new Map<string, Client>();
  private running = 0;

  constructor(private readonly most: { readonly all: number; readonly ofOneClient: number }) {}

  /** Runs `work` in its turn. An abort before then throws the signal's reason. */
  async run<T>(name: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const { promise, resolve: start, reject } = Promise.withResolvers<void>();
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    const client = this.clients.get(name) ?? { running: new Set(), waiting: new Set() };
    this.clients.set(name, client);
    client.waiting.add(start);
    this.admit();
    try {
      await promise;
      return await work();
    } finally {
      signal.removeEventListener("abort", abort);
      client.waiting.delete(start);
      if (client.running.delete(start)) this.running--;
      if (client.running.size + client.waiting.size === 0) this.clients.delete(name);
      this.admit();
    }
  }

  private admit(): void {
    if (this.running >= this.most.all) return;
    let next: Client | undefined;
    for (const client of this.clients.values()) {
      if (client.waiting.size > 0 && client.running.size < (next?.running.size ?? this.most.ofOneClient)) next = client;
    }
    const [start] = next?.waiting ?? [];
    if (!next || !start) return;
    next.waiting.delete(start);
    next.running.add(start);
    this.running++;
    start();
  }
}
