// `plumbline bench`: loads any OpenAI-compatible server, and prints its throughput and latencies. cli/load/ does the work.

import { SetupError } from "../../common/setup-error.ts";
import { keyOf } from "../client/client-flags.ts";
import { advice, baseUrl, type Endpoint, LOCAL_SERVER, type RequestFailure } from "../client/endpoint.ts";
import { firstModel } from "../client/first-model.ts";
import { printable } from "../client/printable.ts";
import { describeFlags, parseFlags } from "../flags/parser.ts";
import { type BenchValues, benchFlags, loadOf, vllmSpellings } from "../load/bench-flags.ts";
import { realClock } from "../load/clock.ts";
import { direct } from "../load/direct.ts";
import { asJson, asTables } from "../load/report.ts";
import { type Load, type Outcomes, runLoad } from "../load/run-load.ts";
import { summarize } from "../load/summary.ts";
import { log } from "../log.ts";
import { type Command, endQuietlyOnClosedPipe, interruption } from "./command.ts";

const help = `Usage: plumbline bench URL [flags]

Loads an OpenAI-compatible server with streamed requests, and prints its throughput and latencies.
Ctrl-C stops it, and prints the results so far.
The exit status is 0 if every request completed, 2 if some failed, and 1 if the server could not be measured.

${describeFlags(benchFlags)}`;

function describe({ requests, lengths, clients, perSecond }: Load): string {
  const prefix = lengths.prefix > 0 ? ` after ${lengths.prefix} shared,` : "";
  const range = lengths.range > 0 ? ` (±${Math.round(100 * lengths.range)}%)` : "";
  return [
    `${requests} requests of ${lengths.input} tokens in${prefix} and ${lengths.output} out${range}`,
    ...(Number.isFinite(perSecond) ? [`${perSecond} a second`] : []),
    ...(Number.isFinite(clients) ? [`up to ${clients} at once`] : []),
  ].join(", ");
}

/** Under vLLM's names. What is unlimited is null in JSON. */
function settingsOf({ route, requests, lengths, clients, perSecond, burstiness, seed }: Load): object {
  return {
    backend: route === "/completions" ? "openai" : "openai-chat",
    num_prompts: requests,
    max_concurrency: clients,
    request_rate: perSecond,
    burstiness,
    input_len: lengths.input,
    output_len: lengths.output,
    prefix_len: lengths.prefix,
    range_ratio: lengths.range,
    seed,
  };
}

function unmeasurable(url: string, { message, status }: RequestFailure): SetupError {
  const otherwise =
    status === 404 || status === 405
      ? "Check the URL and --model. For a server that has only chat, add --backend openai-chat."
      : status === 400 || status === 422
        ? "Check the lengths. If it refuses ignore_eos, add --no-ignore-eos."
        : "Check the URL and the server's log, or give it longer with --timeout.";
  return new SetupError(printable(`${url} completed no request (${message}). ${advice(status, otherwise)}`));
}

/** Counts the requests on a terminal. Throws if they all fail. */
async function runPhase(title: string, endpoint: Endpoint, load: Load): Promise<Outcomes> {
  const show = (text: string): void => void (process.stderr.isTTY && process.stderr.write(`\r${text}\x1b[K`));
  let ended = 0;
  const timer = setInterval(() => show(`${title}: ${ended} of ${load.requests} requests`), 250);
  const outcomes = await runLoad(endpoint, load, realClock, () => ended++);
  clearInterval(timer);
  show("");
  const [failure] = outcomes.failures;
  if (failure && outcomes.completed.length === 0) throw unmeasurable(endpoint.base + load.route, failure);
  return outcomes;
}

async function bench(url: string, values: BenchValues): Promise<void> {
  const planned = loadOf(values, url);
  const server = { base: baseUrl(url), key: keyOf(values), transport: direct };
  const named = values["served-model-name"] ?? values.model;
  const model = named ?? (await firstModel({ ...server, signal: AbortSignal.timeout(planned.timeoutMs) }));
  const load = { ...planned, fields: { model, ...planned.fields } };
  log(`Loading ${printable(model.slice(0, 200))} at ${server.base}${load.route}\n${describe(load)}\n`);

  const endpoint = { ...server, signal: interruption() };
  // Its prompts and its prefix are its own, so the measured ones find the cache cold.
  const warmUp = { requests: values["num-warmups"] ?? 1, firstLabel: load.firstLabel + load.requests + 1 };
  await runPhase("Warming up", endpoint, { ...load, ...warmUp, perSecond: Number.POSITIVE_INFINITY });
  const summary = summarize(await runPhase("Measuring", endpoint, load), load);

  const percents = values["metric-percentiles"] ?? [50, 90, 99];
  const settings = { base_url: server.base, model_id: model, ...settingsOf(load) };
  console.log(values.json ? asJson(settings, summary, percents) : asTables(summary, percents));
  if (summary.totals.failed > 0 && !endpoint.signal.aborted) process.exitCode = 2;
}

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags({ ...benchFlags, ...vllmSpellings }, words);
    if (values.help) return console.log(help);
    // `vllm bench serve` has this word, and its server is the local one by default.
    const isVllmLine = operands[0] === "serve";
    const { host = "127.0.0.1", port = 8000 } = values;
    const local = `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
    const urls = [...operands.slice(isVllmLine ? 1 : 0), ...(values["base-url"] ? [values["base-url"]] : [])];
    if (values.host || values.port || (isVllmLine && urls.length === 0)) urls.push(local);
    const [url, ...extra] = urls;
    if (url === undefined || extra.length > 0) {
      throw new SetupError(`Give one server's URL, such as ${LOCAL_SERVER}. See --help.`);
    }
    endQuietlyOnClosedPipe();
    await bench(url, values);
  },
};
