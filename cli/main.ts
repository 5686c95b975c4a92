// The table of commands: finds the one that was asked for, runs it, and gives the exit status.

import { SetupError } from "../common/setup-error.ts";
import { NativeError } from "../ffi/native-error.ts";
import manifest from "../package.json" with { type: "json" };
import type { Command } from "./commands/command.ts";
import { suggestion } from "./flags/parser.ts";
import { log } from "./log.ts";
import { obeySignalsAsInit } from "./signals.ts";

interface Listed {
  readonly usage: string;
  readonly summary: string;
  load(): Promise<{ command: Command }>;
}

const commands = new Map<string, Listed>([
  ["serve", { usage: "serve MODEL", summary: "Serve a model over HTTP", load: () => import("./commands/serve.ts") }],
  [
    "chat",
    { usage: "chat [MODEL|URL]", summary: "Talk to a model or a server", load: () => import("./commands/chat.ts") },
  ],
  [
    "run-batch",
    { usage: "run-batch MODEL", summary: "Run a file of requests", load: () => import("./commands/run-batch.ts") },
  ],
  [
    "check",
    { usage: "check URL", summary: "Test a server for wire faults", load: () => import("./commands/check.ts") },
  ],
  ["bench", { usage: "bench URL", summary: "Measure a server under load", load: () => import("./commands/bench.ts") }],
  ["pull", { usage: "pull MODEL", summary: "Download and convert a model", load: () => import("./commands/pull.ts") }],
  ["list", { usage: "list", summary: "Show the cached models", load: () => import("./commands/list.ts") }],
  ["rm", { usage: "rm MODEL", summary: "Remove a cached model", load: () => import("./commands/rm.ts") }],
  [
    "fetch-cuda",
    { usage: "fetch-cuda", summary: "Download CUDA's libraries", load: () => import("./commands/fetch-cuda.ts") },
  ],
  ["doctor", { usage: "doctor", summary: "Report on this machine", load: () => import("./commands/doctor.ts") }],
]);

const help = `Plumbline ${manifest.version}: an LLM inference server in one executable.

Usage: plumbline COMMAND [flags]

${[...commands.values()].map(({ usage, summary }) => `  ${usage.padEnd(18)}${summary}`).join("\n")}

Try: plumbline serve Qwen/Qwen3-0.6B
Each command has its own --help. plumbline --version prints the version.`;

async function dispatch([name = "help", ...words]: readonly string[]): Promise<void> {
  if (["--version", "-v"].includes(name)) return console.log(manifest.version);
  if (["help", "--help", "-h"].includes(name)) return words[0] ? dispatch([words[0], "--help"]) : console.log(help);
  const listed = commands.get(name);
  if (listed === undefined) {
    throw new SetupError(`Unknown command ${name}.${suggestion(name, [...commands.keys()])} See plumbline --help.`);
  }
  await (await listed.load()).command.run(words);
}

/** Runs a command line, and gives its exit status. */
export async function main(words: readonly string[]): Promise<number> {
  obeySignalsAsInit();
  try {
    await dispatch(words);
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (!(error instanceof SetupError || error instanceof NativeError)) throw error;
    log(`Error: ${error.message}`);
    return 1;
  }
}
