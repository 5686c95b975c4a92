// The limits on all requests together. docs/limits.md states them.

import { totalmem } from "node:os";
import { LIMITS } from "./limits.ts";

export interface Bounds {
  /** For what requests hold while they wait and run: bodies, prompts, choices, and replies that are kept whole. */
  readonly requestBytes: number;
  /** Of large bodies that are being read, parsed and tokenised. Each takes several times its size meanwhile. */
  readonly uploadBytes: number;
  /** Of all stored Responses together, as JSON. */
  readonly storedCharacters: number;
  /** How long a client may leave its upload or its answer standing. */
  readonly stallMs: number;
}

const MIB = 2 ** 20;
const STALL_SECONDS = 60;

/** For a caller in this process, which sets its own pace. */
export const UNBOUNDED: Bounds = {
  requestBytes: Number.POSITIVE_INFINITY,
  uploadBytes: Number.POSITIVE_INFINITY,
  storedCharacters: LIMITS.storedCharacters,
  stallMs: Number.POSITIVE_INFINITY,
};

/** The machine's memory, or its container's limit. */
const memoryLimit = (): number => Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);

export function boundsFor(asked: { requestMib?: number; stallSeconds?: number }, memory = memoryLimit()): Bounds {
  const { requestMib, stallSeconds = STALL_SECONDS } = asked;
  const requestBytes = requestMib === undefined ? Math.max(128 * MIB, Math.floor(memory / 48)) : requestMib * MIB;
  return {
    requestBytes,
    uploadBytes: Math.max(LIMITS.bodyBytes + 8 * MIB, Math.floor(requestBytes / 4)),
    storedCharacters: Math.min(LIMITS.storedCharacters, Math.floor(requestBytes / 8)),
    stallMs: stallSeconds > 0 ? stallSeconds * 1000 : Number.POSITIVE_INFINITY,
  };
}
