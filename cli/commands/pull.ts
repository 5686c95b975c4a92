// `plumbline pull`: downloads and converts models without serving them.

import { SetupError } from "../../common/setup-error.ts";
import { resolveModel } from "../../models/resolve.ts";
import { engineFlags, sourceFlags } from "../flags/model-flags.ts";
import { describeFlags, parseFlags } from "../flags/parser.ts";
import { log } from "../log.ts";
import type { Command } from "./command.ts";

/** These matter only to the memory that a dry run counts. */
const sizingFlags = {
  "max-model-len": { ...engineFlags["max-model-len"], help: "With --dry-run: the context. Default: the model's" },
  "max-num-seqs": { ...engineFlags["max-num-seqs"], help: "With --dry-run: as for serve" },
  "kv-cache-dtype": { ...engineFlags["kv-cache-dtype"], help: "With --dry-run: as for serve" },
  device: { ...engineFlags.device, help: "With --dry-run: as for serve" },
  "gpu-memory-utilization": { ...engineFlags["gpu-memory-utilization"], help: "With --dry-run: as for serve" },
  "tensor-parallel-size": { ...engineFlags["tensor-parallel-size"], help: "With --dry-run: as for serve" },
} as const;

const NOT_SUPPORTED = 2;

const flags = {
  revision: sourceFlags.revision,
  tokenizer: sourceFlags.tokenizer,
  "tokenizer-revision": sourceFlags["tokenizer-revision"],
  quantization: sourceFlags.quantization,
  "hf-overrides": sourceFlags["hf-overrides"],
  "hf-token": sourceFlags["hf-token"],
  "language-model-only": { kind: "switch", help: "Leave out the vision tower" },
  "dry-run": {
    kind: "switch",
    help: "Fetch no weights: say whether it is supported, what it needs, and whether it fits",
  },
  ...sizingFlags,
  help: { kind: "switch", short: "h", help: "Show this page" },
} as const;

const help = `Usage: plumbline pull MODEL... [flags]

Downloads and converts each model, so that "plumbline serve" with the same flags starts at once and
needs no network. A cached model is brought up to date, and gets its vision tower if it lacks it.
Prints the path of each model's GGUF file.

With --dry-run, the exit status is 0 if every model is supported, ${NOT_SUPPORTED} if one is not, and 1 if that
could not be found out.

${describeFlags(flags)}`;

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags(flags, words);
    if (values.help) return console.log(help);
    if (operands.length === 0) throw new SetupError("Name a model, such as Qwen/Qwen3-0.6B. See --help.");
    const { revision, quantization, "hf-overrides": hfOverrides, "hf-token": token } = values;
    const tokenizer = { name: values.tokenizer, revision: values["tokenizer-revision"] };
    const options = { revision, quantization, hfOverrides, token, textOnly: values["language-model-only"] };
    if (values["dry-run"]) {
      if (tokenizer.name ?? tokenizer.revision) log("Warning: a dry run goes by the model's own tokenizer");
      const { dryRun } = await import("./dry-run.ts");
      for (const name of operands)
        if (!(await dryRun(name, { ...options, log }, values))) process.exitCode = NOT_SUPPORTED;
      return;
    }
    for (const flag in sizingFlags) if (flag in values) log(`Warning: --${flag} has no effect without --dry-run`);
    for (const name of operands)
      console.log((await resolveModel(name, { ...options, tokenizer, refresh: true, log })).path);
  },
};
