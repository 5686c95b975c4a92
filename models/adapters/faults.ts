// The errors for an adapter that cannot be served, and the limit on its rank.

import { SetupError } from "../../common/setup-error.ts";

/** vLLM's. */
export const HIGHEST_RANK = 512;

export const MERGE_IT = "Merge it into the model with PEFT's merge_and_unload, and serve that.";

/** There is no adapter at the place that was named. */
export class NoAdapter extends SetupError {}

/** `what` completes "The adapter cannot be served:". Whoever knows the adapter's name adds that. */
export class AdapterFault extends Error {
  constructor(what: string, advice: string = MERGE_IT) {
    super(`${what}. ${advice}`);
  }
}
