import { listen } from "../api/listen.ts";
import type { Command } from "./command.ts";
import { describeFlags, type Flags, parseFlags } from "./flags.ts";
import { log } from "./log.ts";
import { chatFlags, engineFlags, ignoredFlags, modelFlags, sourceFlags } from "./model-flags.ts";
import { openModel } from "./open-model.ts";
import { appOf, replyFlags } from "./reply-flags.ts";
import { integer, text } from "./values.ts";

const serverFlags = {
  host: { kind: "value", value: "ADDRESS", read: text, help: "Default: 127.0.0.1. 0.0.0.0 lets other machines in" },
  port: { kind: "value", value: "PORT", read: integer(0, 65_535), help: "Default: 8000. 0 picks a free one" },
  ...replyFlags,
  help: { kind: "switch", short: "h", help: "Show this page" },
} as const satisfies Flags;

function help(): string {
  return `Usage: plumbline serve MODEL [flags]

Serves a model over HTTP. MODEL is one of:
  Qwen/Qwen3-0.6B                     A safetensors repository on the Hugging Face hub
  unsloth/Qwen3-0.6B-GGUF:Q4_K_M      A GGUF repository, and the quantisation to take
  ./checkpoint  ./model.gguf          A folder or a file

Server:
${describeFlags(serverFlags)}

Model:
${describeFlags(sourceFlags)}

Chat:
${describeFlags(chatFlags)}

Engine:
${describeFlags(engineFlags)}

Accepted with a warning, because they only tune vLLM:
${Object.keys(ignoredFlags)
  .map((name) => `  --${name}`)
  .join("\n")}

Environment:
  HF_TOKEN, HF_HOME, HF_HUB_CACHE, HF_ENDPOINT and HF_HUB_OFFLINE work as in Hugging Face's tools.
  PLUMBLINE_CACHE holds converted models and unpacked libraries. Default: ~/.cache/plumbline.
  PLUMBLINE_LOG=debug shows libllama's log.`;
}

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags({ ...serverFlags, ...modelFlags }, words);
    if (values.help) return console.log(help());
    const address = { host: values.host ?? "127.0.0.1", port: values.port ?? 8000 };
    // A busy port should be found before a long download, not after it.
    await (await listen(async () => new Response(null, { status: 503 }), address)).close();

    const model = await openModel(operands, values);
    const listener = await listen(await appOf(model, values), address);
    const host = address.host.includes(":") ? `[${address.host}]` : address.host;
    log(`Serving ${model.names.join(", ")} (family: ${model.family}) at http://${host}:${listener.port}`);

    await new Promise((stop) => process.once("SIGINT", stop).once("SIGTERM", stop));
    await model.close();
    await listener.close();
  },
};
