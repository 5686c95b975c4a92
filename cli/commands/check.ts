// `plumbline check`: tests any OpenAI-compatible server for wire faults. cli/check/ does the work.

import { SetupError } from "../../common/setup-error.ts";
import { errorChecks } from "../check/error-checks.ts";
import { gatherEvidence } from "../check/evidence.ts";
import { report } from "../check/report.ts";
import { shapeChecks } from "../check/shape-checks.ts";
import { streamChecks } from "../check/stream-checks.ts";
import { turnChecks } from "../check/turn-checks.ts";
import { baseUrl, type Endpoint } from "../client/endpoint.ts";
import { firstModel } from "../client/first-model.ts";
import { printable } from "../client/printable.ts";
import { describeFlags, type Flags, parseFlags } from "../flags/parser.ts";
import { integer, text } from "../flags/readers.ts";
import type { Command } from "./command.ts";

const flags = {
  model: { kind: "value", value: "NAME", read: text, help: "Default: the first that the server lists" },
  "api-key": { kind: "value", value: "KEY", read: text, help: "Sent as a bearer token" },
  "max-tokens": { kind: "value", value: "N", read: integer(16), help: "The longest reply to ask for. Default: 400" },
  timeout: { kind: "value", value: "SECONDS", read: integer(1, 86_400), help: "For the whole run. Default: 55" },
  help: { kind: "switch", short: "h", help: "Show this page" },
} as const satisfies Flags;

const help = `Usage: plumbline check URL [flags]

Sends about 20 small chat requests to an OpenAI-compatible server, and lists the faults in its replies.
A check is "not shown" when the model gave nothing to judge, or the time ran out.
The exit status is 0 with no fault, 2 with faults, and 1 if the server could not be tested.

${describeFlags(flags)}`;

const CHECKS = [...shapeChecks, ...streamChecks, ...turnChecks, ...errorChecks];

async function check(endpoint: Endpoint, named: string | undefined, maxTokens: number): Promise<void> {
  const model = named ?? (await firstModel(endpoint));
  console.log(`Checking ${printable(model.slice(0, 200))} at ${endpoint.base}\n`);
  const evidence = await gatherEvidence(endpoint, model, maxTokens);
  const rows = CHECKS.map(([title, run]) => ({ title, ...run(evidence) }));
  console.log(report(rows, process.stdout.columns || 120));
  if (endpoint.signal?.aborted) console.log("The time ran out. Raise --timeout to judge the rest.");
  if (rows.some(({ result }) => result === "fault")) process.exitCode = 2;
}

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags(flags, words);
    if (values.help) return console.log(help);
    const [url, ...extra] = operands;
    if (url === undefined || extra.length > 0) {
      throw new SetupError("Give one server's URL, such as http://127.0.0.1:8000. See --help.");
    }
    const signal = AbortSignal.timeout((values.timeout ?? 55) * 1000);
    try {
      await check({ base: baseUrl(url), key: values["api-key"], signal }, values.model, values["max-tokens"] ?? 400);
    } catch (error) {
      // The message may quote the server.
      throw error instanceof SetupError ? new SetupError(printable(error.message)) : error;
    }
  },
};
