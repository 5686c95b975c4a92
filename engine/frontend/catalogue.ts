// What the API sees of a server's list of models, when that may change while it runs.

import type { JsonObject } from "../../common/json.ts";
import type { ServedModel } from "./served-model.ts";

export interface ModelOrder {
  /** A name on the hub, or a path. */
  readonly source: string;
  /** What requests are to call it. Default: `source`. */
  readonly names?: readonly string[];
  /** Flags of `serve`, by name. */
  readonly flags?: JsonObject;
}

export interface CatalogueEntry {
  readonly source: string;
  readonly names: readonly string[];
  readonly state: "loading" | "ready" | "idle" | "down" | "draining";
}

/** An order that the operator's lists forbid, or whose name is in use. */
export class OrderRefused extends Error {
  constructor(
    readonly code: "model_not_allowed" | "model_name_taken",
    message: string,
  ) {
    super(message);
  }
}

export interface Catalogue {
  readonly entries: readonly CatalogueEntry[];
  /** Resolves once it is served. Rejects with an OrderRefused, or a SetupError if it cannot be loaded. */
  add(order: ModelOrder): Promise<CatalogueEntry>;
  /** Takes it off the list at once, and closes it after `drain`. */
  remove<Result>(model: ServedModel, drain: () => Promise<Result>): Promise<Result>;
}
