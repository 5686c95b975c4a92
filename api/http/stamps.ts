// The random ids and the timestamps that replies carry.

/** `prefix` and 24 random hex digits. Short enough for the clients that cap a call's id at 40 characters. */
export function randomId(prefix: string): string {
  return prefix + crypto.getRandomValues(new Uint8Array(12)).toHex();
}

export const unixSeconds = (): number => Math.floor(Date.now() / 1000);

/** The form that a client's own id must have, since it goes into a header and the log. */
export const USABLE_ID = /^[!-~]{1,200}$/;
