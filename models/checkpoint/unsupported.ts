// The error for a checkpoint that cannot be converted.

import { SetupError } from "../../common/setup-error.ts";

/** A valid checkpoint that the converter cannot map. The message advises serving a GGUF of the model instead. */
export class Unsupported extends SetupError {
  constructor(readonly what: string) {
    super(
      `This checkpoint cannot be converted: ${what}. ` +
        "Serve a GGUF of the model instead: `plumbline serve OWNER/MODEL-GGUF:Q4_K_M`, or the path of a .gguf file.",
    );
  }
}
