import { SetupError } from "../../common/setup-error.ts";

/** A sound checkpoint that the converter cannot map. The message ends with the way round: someone's GGUF of it. */
export class Unsupported extends SetupError {
  constructor(what: string) {
    super(
      `This checkpoint cannot be converted: ${what}. ` +
        "Serve a GGUF of the model instead: `plumbline serve OWNER/MODEL-GGUF:Q4_K_M`, or the path of a .gguf file.",
    );
  }
}
