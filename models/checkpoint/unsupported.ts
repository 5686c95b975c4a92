// The error for a checkpoint that cannot be converted.

import { SetupError } from "../../common/setup-error.ts";

const SERVE_A_GGUF =
  "Serve a GGUF of the model instead: `plumbline serve OWNER/MODEL-GGUF:Q4_K_M`, or the path of a .gguf file. " +
  "`plumbline pull --dry-run` tells whether one will load.";

/** A valid checkpoint that the converter cannot map. The message ends with a way round. */
export class Unsupported extends SetupError {
  constructor(
    readonly what: string,
    readonly advice: string = SERVE_A_GGUF,
  ) {
    super(`This checkpoint cannot be converted: ${what}. ${advice}`);
  }
}

/** The refusal of a repository or folder whose `files` hold a model in a form that is not read, if they do. */
export function otherForm(name: string, files: readonly string[]): Unsupported | undefined {
  if (files.includes("adapter_config.json") && !files.includes("config.json")) {
    return new Unsupported(
      `${name} is a LoRA adapter, not a whole model`,
      `Serve its base model, with --enable-lora --lora-modules NAME=${name}.`,
    );
  }
  const pickle = files.find((file) => /^pytorch_model.*\.bin$/.test(file));
  if (!pickle || files.some((file) => /^[^/]+\.safetensors$/.test(file))) return undefined;
  return new Unsupported(
    `${name} has its weights only as PyTorch pickles (${pickle}), which can run code as they load`,
    "If a pull request on the hub adds safetensors, pass --revision refs/pr/NUMBER. Or load the model and its " +
      "tokenizer with Transformers, call save_pretrained(FOLDER) on both, and serve FOLDER. Or serve a GGUF of the model.",
  );
}
