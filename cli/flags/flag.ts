// What a table of flags is made of, and the values that it gives.

import type { Reader } from "./readers.ts";

interface Described {
  readonly help: string;
  readonly short?: string;
  /** Another long name. */
  readonly alias?: string;
  /** Set on a flag of vLLM's that is ignored or refused, and so is never suggested. */
  readonly unserved?: true;
  /** Set on such a flag if `vllm serve` no longer has it. */
  readonly retired?: true;
  /** Set on a flag that is `true` where its value is left out. */
  readonly standsAlone?: true;
  /** Set on a flag with a value that `--no-NAME` takes back. */
  readonly clears?: true;
  /** Set on a flag whose value may be JSON, though it need not be. */
  readonly takesJson?: true;
  /** The values that this flag's value gives to other flags, unless those are named too. */
  readonly implies?: (value: never) => Readonly<Record<string, unknown>>;
}

/**
 * A switch is on when named, and off as `--no-NAME`. A list takes every word up to the next flag. A refused switch stops
 * the command, with its help as the advice.
 */
export type Flag = Described &
  (
    | { readonly kind: "switch" | "refused" }
    | { readonly kind: "value" | "list"; readonly value: string; readonly read: Reader<unknown> }
  );

/** Flags by name, without the dashes. */
export type Flags = Readonly<Record<string, Flag>>;

type Alone<F> = F extends { standsAlone: true } ? true : never;
type ValueOf<F> = F extends { kind: infer Kind; read: Reader<infer T> }
  ? Kind extends "list"
    ? T[]
    : T | Alone<F>
  : boolean;
export type Values<F extends Flags> = { -readonly [Name in keyof F]?: ValueOf<F[Name]> };
