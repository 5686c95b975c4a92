// Bounds the fetches that are under way, in all and for each client.

interface Waiter {
  readonly client: string;
  start(): void;
}

export class FetchTurns {
  private readonly running = new Set<Waiter>();
  private readonly waiting = new Set<Waiter>();

  constructor(private readonly most: { readonly all: number; readonly ofOneClient: number }) {}

  /** Runs `work` in its turn. An abort before then throws the signal's reason. */
  async run<T>(client: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const waiter = { client, start: resolve };
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    this.waiting.add(waiter);
    this.admit();
    try {
      await promise;
      return await work();
    } finally {
      signal.removeEventListener("abort", abort);
      this.waiting.delete(waiter);
      if (this.running.delete(waiter)) this.admit();
    }
  }

  private admit(): void {
    const byClient = Map.groupBy(this.running, ({ client }) => client);
    if (this.running.size >= this.most.all) return;
    const next = this.waiting
      .values()
      .find(({ client }) => (byClient.get(client)?.length ?? 0) < this.most.ofOneClient);
    if (!next) return;
    this.waiting.delete(next);
    this.running.add(next);
    next.start();
  }
}
