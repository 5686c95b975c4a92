// What a conversion of an adapter is told, and what its thread answers.

import type { JsonObject } from "../../common/json.ts";

/** The served model that an adapter is for. */
export interface Base {
  /** As the command line names it, and as requests do. */
  readonly source: string;
  readonly names: readonly string[];
  readonly revision: string | undefined;
  readonly overrides: JsonObject;
  /** Its GGUF file. */
  readonly path: string;
}

export interface AdapterOrder {
  /** A folder, a file, or a name on the hub. */
  readonly path: string;
  /** The checkpoint that it was trained on, if the operator has said. */
  readonly trainedOn: string | undefined;
  readonly base: Base;
  readonly highestRank: number;
  readonly mostBytes: number;
  readonly hub: { readonly token?: string | true; readonly cache?: string };
  readonly target: string;
}

export type Answer =
  { readonly log: string } | { readonly bytes: number } | { readonly refusal: string; readonly isAbsent: boolean };
