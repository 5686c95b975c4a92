// `plumbline chat`: talks to any OpenAI-compatible server, or to a model of its own. cli/chat/ does the work.

import { SetupError } from "../../common/setup-error.ts";
import { exitFor } from "../../models/files/on-interrupt.ts";
import { ask, type Chat } from "../chat/ask.ts";
import { converse } from "../chat/converse.ts";
import { Keyboard } from "../chat/keyboard.ts";
import { atUrl, isServer, ownModel, type Partner } from "../chat/partner.ts";
import { pipedText } from "../chat/piped-text.ts";
import { readTools } from "../chat/tools.ts";
import { Transcript } from "../chat/transcript.ts";
import { clientFlags, fieldsOf, keyOf } from "../client/client-flags.ts";
import { LOCAL_SERVER } from "../client/endpoint.ts";
import { modelFlags } from "../flags/model-flags.ts";
import { describeFlags, type Flags, parseFlags, type Values } from "../flags/parser.ts";
import { integer, text } from "../flags/readers.ts";
import { type Command, endQuietlyOnClosedPipe, interruption } from "./command.ts";

const ownFlags = {
  quick: { kind: "value", short: "q", value: "MESSAGE", read: text, help: "Print the answer to this, and exit" },
  "system-prompt": { kind: "value", value: "TEXT", read: (value: string): string => value, help: "Default: none" },
  tools: {
    kind: "value",
    value: "FILE",
    read: readTools,
    help: "Tools to offer, as JSON or a file of it. You type the result of each call",
  },
  "max-tokens": { kind: "value", value: "N", read: integer(1), help: "The longest reply. Default: the server's" },
  stats: { kind: "switch", help: "Show the times and token counts of each reply" },
  url: { kind: "value", value: "URL", read: text, help: "Another way to give URL" },
  "model-name": { kind: "value", value: "NAME", read: text, help: "Default: the first that the server lists" },
  ...clientFlags,
} as const satisfies Flags;

/** The later flag takes a short name, so -q is --quick, as in `vllm chat`. */
const flags = { ...modelFlags, ...ownFlags };
type ChatValues = Values<typeof flags>;

const help = `Usage: plumbline chat [MODEL or URL] [flags]

Talks to the OpenAI-compatible server at URL, by default ${LOCAL_SERVER}, or loads MODEL for itself.
Enter sends, Alt-Enter starts a new line, Ctrl-C stops a reply, /clear starts again, and Ctrl-D leaves.

With --quick or input from a pipe, it writes one answer to stdout, and thoughts and calls to stderr.
The exit status is then 0 for a whole answer, 1 for an error, 2 if it was cut off, and 3 if it calls a tool.

${describeFlags(ownFlags)}

With a MODEL, the model, chat, image and engine flags are those of plumbline serve. Write --quantization in full.`;

/** Checks the command line at once. The function that it gives may take minutes. */
function partnerOf(operands: readonly string[], values: ChatValues): () => Promise<Partner> {
  const { url, model, "model-name": named, quick } = values;
  const [target = url === undefined ? model : undefined, ...extra] = operands;
  if (extra.length > 0 || (target !== undefined && url !== undefined)) {
    throw new SetupError('Give one model or one URL. A message goes in -q "MESSAGE", or comes from a pipe.');
  }
  const forModel = Object.entries(values).filter(([name]) => !(name in ownFlags) && name !== "model");
  if (target === undefined || isServer(target)) {
    const [stray] = forModel[0] ?? [];
    if (stray) throw new SetupError(`--${stray} is for a model that chat loads itself. Give a MODEL, or leave it out.`);
    return () => atUrl(target ?? url, keyOf(values), named ?? (operands.length > 0 || url ? model : undefined));
  }
  if (model !== undefined && model !== target) throw new SetupError(`Give one model, not ${target} and ${model}.`);
  if (/^(i?q\d_\w+|b?f16|f32)$/i.test(quick ?? "")) {
    throw new SetupError(`In chat, -q gives a message. To quantise, write --quantization ${quick}.`);
  }
  return () => ownModel(target, Object.fromEntries(forModel), named);
}

/** The one message to answer, unless there is a person to talk to. */
async function onlyMessage(quick: string | undefined): Promise<string | undefined> {
  if (process.stdin.isTTY) return quick;
  const message = [quick, await pipedText(process.stdin)].filter(Boolean).join("\n\n");
  if (message === "") throw new SetupError('The input is empty. Pipe a message in, or give one with -q "MESSAGE".');
  return message;
}

async function answerOnce(chat: Chat, content: string): Promise<void> {
  const { end, calls } = await ask(chat, [{ role: "user", content }], interruption());
  if (end !== "stopped") process.exitCode = { whole: calls.length > 0 ? 3 : 0, failed: 1, cut: 2 }[end];
}

async function talk(chat: Chat, model: string): Promise<void> {
  chat.transcript.note(`Talking to ${model.slice(0, 200)}. Ctrl-C stops a reply, /clear starts again, Ctrl-D leaves.`);
  // The prompt belongs on the terminal, wherever the answers go.
  using keyboard = new Keyboard(process.stdin, process.stderr.isTTY ? process.stderr : process.stdout);
  process.on("SIGINT", () => keyboard.cancel());
  process.on("SIGTERM", () => exitFor("SIGTERM"));
  process.on("exit", () => keyboard[Symbol.dispose]());
  await converse(chat, keyboard);
}

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags(flags, words);
    if (values.help) return console.log(help);
    const fields = { tools: values.tools, max_tokens: values["max-tokens"], ...fieldsOf(values) };
    const openPartner = partnerOf(operands, values);
    const message = await onlyMessage(values.quick);
    endQuietlyOnClosedPipe();
    await using partner = await openPartner();
    const system = values["system-prompt"];
    const chat = {
      endpoint: partner.endpoint,
      fields: { model: partner.model, ...fields },
      opening: system === undefined ? [] : [{ role: "system", content: system }],
      transcript: new Transcript(process.stdout, process.stderr, process.env),
      showsStats: values.stats ?? false,
    };
    await (message === undefined ? talk(chat, partner.model) : answerOnce(chat, message));
    // The exit would drop what a slow reader has not taken yet.
    for (const stream of [process.stdout, process.stderr]) {
      if (!stream.isTTY) await new Promise<void>((resolve) => stream.end(resolve));
    }
  },
};
