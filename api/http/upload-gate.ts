// Bounds the bytes of large bodies that are being read, parsed and tokenised. The others wait, and clients take turns.

interface Claim {
  readonly bytes: number;
  grant(overtakes: boolean): void;
}

export class UploadGate {
  private free: number;
  /** Held by claims that went ahead of a larger one. */
  private lent = 0;
  private readonly held = new Map<string, number>();
  /** In order of their turns. */
  private readonly waiting = new Map<string, Set<Claim>>();

  /** `most` is at least the largest body. */
  constructor(private readonly most: number) {
    this.free = most;
  }

  /** Whether another client waits for room. */
  contested(client: string): boolean {
    return this.waiting.size > Number(this.waiting.has(client));
  }

  /** Resolves when the body may be read, with a function that gives the room back. It may be called twice. */
  enter(client: string, bytes: number, signal: AbortSignal): Promise<() => void> {
    signal.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<() => void>();
    const claims = this.waiting.get(client) ?? new Set();
    const withdraw = (): void => {
      signal.removeEventListener("abort", abort);
      claims.delete(claim);
      this.waiting.delete(client);
      if (claims.size > 0) this.waiting.set(client, claims);
    };
    const abort = (): void => {
      withdraw();
      reject(signal.reason);
      this.admit();
    };
    const claim: Claim = {
      bytes,
      grant: (overtakes) => {
        withdraw();
        this.charge(client, bytes, overtakes);
        let left = false;
        resolve(() => {
          if (left) return;
          left = true;
          this.charge(client, -bytes, overtakes);
          this.admit();
        });
      },
    };
    signal.addEventListener("abort", abort);
    this.waiting.set(client, claims.add(claim));
    this.admit();
    return promise;
  }

  private charge(client: string, bytes: number, overtakes: boolean): void {
    const held = (this.held.get(client) ?? 0) + bytes;
    if (held > 0) this.held.set(client, held);
    else this.held.delete(client);
    this.free -= bytes;
    if (overtakes) this.lent += bytes;
  }

  /** A client that has some room gets more only up to half. One that has none is passed only if that costs it nothing. */
  private admit(): void {
    let owed = 0;
    for (const [client, [claim]] of this.waiting) {
      const held = this.held.get(client) ?? 0;
      if (claim === undefined) continue;
      if (held + claim.bytes <= this.free && (owed === 0 || owed + this.lent + claim.bytes <= this.most)) {
        claim.grant(owed > 0);
      } else if (held === 0) owed ||= claim.bytes;
    }
  }
}
