// Loads a part without which a model can still be served.

import { SetupError } from "../../../common/setup-error.ts";
import { NativeError } from "../../../ffi/native-error.ts";

/** Gives the reason in place of the result. */
export function unlessBroken<T>(work: () => T): T | string {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof NativeError || error instanceof SetupError)) throw error;
    return error.message;
  }
}
