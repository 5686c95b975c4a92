// The kinds of structured output that a request can ask for.

import type { Json } from "../../common/json.ts";

/** What the answer must look like. */
export type Format =
  /** `always` is strict, in a dialect that has no way to turn that off. */
  | { readonly kind: "json"; readonly schema: Json; readonly strict: boolean | "always"; readonly whitespace?: string }
  | { readonly kind: "regex"; readonly pattern: string }
  | { readonly kind: "choice"; readonly options: readonly string[] }
  | { readonly kind: "grammar"; readonly source: string };
