// Checks a request's API key in constant time, against keys that may be replaced while the server runs.

import { createHash, timingSafeEqual } from "node:crypto";
import { ApiError } from "./api-error.ts";

export interface ApiKey {
  /** The texts that a client may send for it. */
  readonly spellings: readonly [string, ...string[]];
  readonly name?: string;
}

/** Whose a request is. */
export interface KeyHolder {
  /** Follows from the key alone, so it stays as other keys come and go. It is for fairness, and is never shown. */
  readonly client: string;
  /** For the log and the metrics. */
  readonly name: string;
}

const UNNAMED = "unnamed";
const LONGEST_NAME = 64;

/** Digests have one length, so comparing them gives away neither a key's length nor its letters. */
const digestOf = (key: string): Buffer => createHash("sha256").update(key).digest();

export class KeyRing {
  private entries: { readonly digest: Buffer; readonly holder: KeyHolder }[] = [];
  /** Those that have been removed too: the comment on a new key may well quote the one that it replaces. */
  private readonly secrets = new Set<string>();
  /** A ring that starts with none lets everybody in, and no other ever does. */
  readonly isOpen: boolean;

  constructor(keys: readonly (string | ApiKey)[]) {
    this.isOpen = keys.length === 0;
    this.replace(keys);
  }

  replace(given: readonly (string | ApiKey)[]): void {
    const keys = given.map((key): ApiKey => (typeof key === "string" ? { spellings: [key] } : key));
    for (const { spellings } of keys) this.secrets.add(spellings[0]);
    this.entries = keys.flatMap(({ spellings, name }) => {
      const holder = { client: `key ${digestOf(spellings[0]).toString("base64", 0, 12)}`, name: this.shown(name) };
      return spellings.map((spelling) => ({ digest: digestOf(spelling), holder }));
    });
  }

  /** Throws a 401 unless the request holds a key, or the ring is open. */
  check(headers: Headers): KeyHolder | undefined {
    if (this.isOpen) return undefined;
    const bearer = /^bearer +(.+)$/i.exec(headers.get("authorization") ?? "")?.[1];
    // A client may fill one header with a placeholder, so either will do.
    const offered = [bearer, headers.get("x-api-key")].flatMap((key) => (key ? [digestOf(key)] : []));
    const [match] = offered.flatMap((key) => this.entries.filter(({ digest }) => timingSafeEqual(key, digest)));
    if (match) return match.holder;
    const fault = offered.length > 0 ? "The API key is wrong." : "This server needs an API key.";
    const message = `${fault} Send it as "Authorization: Bearer KEY" or "x-api-key: KEY".`;
    throw new ApiError(401, message, {
      code: "invalid_api_key",
      reason: offered.length > 0 ? "wrong_key" : "missing_key",
    });
  }

  private shown(name: string | undefined): string {
    if (!name || this.secrets.values().some((secret) => name.includes(secret))) return UNNAMED;
    return name.slice(0, LONGEST_NAME).toWellFormed();
  }
}
