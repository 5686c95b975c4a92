// `plumbline run-batch`: runs a file of requests with no server. api/batch/ does the work.

import { readFileSync, statSync } from "node:fs";
import { type BatchLine, readBatch } from "../../api/batch/input.ts";
import { BatchOutput } from "../../api/batch/output.ts";
import { runBatch } from "../../api/batch/run.ts";
import { SetupError } from "../../common/setup-error.ts";
import { STOP_SIGNALS } from "../../models/files/on-interrupt.ts";
import { modelFlags } from "../flags/model-flags.ts";
import { describeFlags, type Flags, parseFlags, type Values } from "../flags/parser.ts";
import { integer, path } from "../flags/readers.ts";
import { replyFlags } from "../flags/reply-flags.ts";
import { unserved } from "../flags/unserved.ts";
import { log } from "../log.ts";
import { planModels } from "../startup/model-plan.ts";
import { appOf } from "../startup/open-app.ts";
import { openModels } from "../startup/open-models.ts";
import type { Command } from "./command.ts";

/** Twice the most sequences that an engine runs, so that it always has a request ready to admit. */
const CONCURRENCY = 512;

const batchFlags = {
  "input-file": {
    kind: "value",
    short: "i",
    value: "FILE",
    read: path,
    help: "Requests, one a line, in OpenAI's batch format",
  },
  "output-file": {
    kind: "value",
    short: "o",
    value: "FILE",
    read: path,
    help: "Results. A rerun keeps those that are there, and does the rest",
  },
  "max-inflight": {
    kind: "value",
    value: "N",
    read: integer(1),
    help: `The most requests under way at once. Default: ${CONCURRENCY}`,
  },
  ...replyFlags,
  help: { kind: "switch", short: "h", help: "Show this page" },
} as const satisfies Flags;

/** Those of `vllm run-batch` for its metrics server, and for files at a URL. */
const idleFlags = unserved("", "enable-metrics host= port= url= output-tmp-dir=");

const flags = { ...batchFlags, ...modelFlags };

const help = `Usage: plumbline run-batch MODEL -i in.jsonl -o out.jsonl [flags]

Runs a file of requests at full concurrency, with no server. A line looks like this:
  {"custom_id": "1", "method": "POST", "url": "/v1/chat/completions", "body": {"messages": [...]}}
A bad line fails alone, in its own result.

${describeFlags(batchFlags)}

The model, chat, image and engine flags are those of plumbline serve.`;

const PROGRESS_MS = 5000;

function readLines(file: string, model: string): BatchLine[] {
  const lines = readBatch(readFileSync(file), model);
  if (lines.some((line) => !line.fault)) return lines;
  const fault = lines[0]?.fault ?? "It is empty.";
  throw new SetupError(`${file} has no requests that can run. ${fault} Write one JSON object a line: see --help.`);
}

/** Under any name, a link's included. */
function isSameFile(a: string, b: string): boolean {
  const [first, second] = [statSync(a), statSync(b, { throwIfNoEntry: false })];
  return first.dev === second?.dev && first.ino === second.ino;
}

async function run(input: string, outputFile: string, operands: string[], values: Values<typeof flags>): Promise<void> {
  if (isSameFile(input, outputFile)) {
    throw new SetupError(`-i and -o are the same file, ${input}. Give -o a new one for the results.`);
  }
  const lines = readLines(input, [...operands, values.model ?? []].flat().join(" "));
  const output = new BatchOutput(outputFile, lines);
  if (output.done > 0) log(`Carrying on: ${outputFile} has ${output.done} of ${lines.length} results`);
  const progress = (): string => `${output.done} of ${lines.length} requests done, ${output.failed} failed`;

  const models = await openModels(planModels(operands, values));
  const interrupt = new AbortController();
  for (const signal of STOP_SIGNALS) process.once(signal, () => interrupt.abort());
  const timer = setInterval(() => log(progress()), PROGRESS_MS);
  try {
    await runBatch({
      app: await appOf(models, values),
      lines,
      output,
      concurrency: values["max-inflight"] ?? CONCURRENCY,
      signal: interrupt.signal,
    });
  } finally {
    clearInterval(timer);
    await Promise.all(models.map((model) => model.close()));
  }
  if (interrupt.signal.aborted) throw new SetupError(`Interrupted with ${progress()}. The same command carries on.`);
  log(
    `${progress()}. The results${output.failed > 0 ? ", and the reason for each failure," : ""} are in ${outputFile}`,
  );
}

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags({ ...(idleFlags as object), ...flags }, words);
    if (values.help) return console.log(help);
    for (const name in idleFlags) if (name in values) log(`Warning: --${name} has no effect on a batch`);
    const { "input-file": input, "output-file": output } = values;
    if (!input || !output) throw new SetupError("Name both files: -i in.jsonl -o out.jsonl. See --help.");
    await run(input, output, operands, values).catch((error: NodeJS.ErrnoException) => {
      if (error.syscall === undefined) throw error;
      throw new SetupError(`Cannot use a file (${error.message}). Check -i and -o, and the disk's free space.`);
    });
  },
};
