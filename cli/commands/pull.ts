// `plumbline pull`: downloads and converts models without serving them.

import { SetupError } from "../../common/setup-error.ts";
import { resolveModel } from "../../models/resolve.ts";
import { sourceFlags } from "../flags/model-flags.ts";
import { describeFlags, parseFlags } from "../flags/parser.ts";
import { log } from "../log.ts";
import type { Command } from "./command.ts";

const flags = {
  revision: sourceFlags.revision,
  quantization: sourceFlags.quantization,
  "hf-overrides": sourceFlags["hf-overrides"],
  "hf-token": sourceFlags["hf-token"],
  "language-model-only": { kind: "switch", help: "Leave out the vision tower" },
  help: { kind: "switch", short: "h", help: "Show this page" },
} as const;

const help = `Usage: plumbline pull MODEL... [flags]

Downloads and converts each model, so that "plumbline serve" with the same flags starts at once and
needs no network. A cached model is brought up to date, and gets its vision tower if it lacks it.
Prints the path of each model's GGUF file.

${describeFlags(flags)}`;

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags(flags, words);
    if (values.help) return console.log(help);
    if (operands.length === 0) throw new SetupError("Name a model, such as Qwen/Qwen3-0.6B. See --help.");
    const { revision, quantization, "hf-overrides": hfOverrides, "hf-token": token } = values;
    const options = { revision, quantization, hfOverrides, token, textOnly: values["language-model-only"] };
    for (const name of operands) console.log((await resolveModel(name, { ...options, refresh: true, log })).path);
  },
};
