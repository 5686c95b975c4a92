/**
 * Mixed requests against a scripted model whose every answer is known, while its engine is killed again and again.
 * Two more clients are greedy or stall, and at two of the kills another model lies at the file's path.
 *
 *   bun bench/soak.ts [REQUESTS] [--same-file]      PLUMBLINE_EXECUTABLE names a built server; the default is the source
 */
import { setTimeout as sleep } from "node:timers/promises";
import { seededIntegers } from "../cli/load/random.ts";
import { beNuisance, replaceModel } from "./soak/nuisances.ts";
import { type Client, kinds, scripts } from "./soak/requests.ts";
import { startSubject, statusOf, writeScripted } from "./soak/subject.ts";

const CLIENTS = 16;
const PERIODS = 10;
/** How much the last period's least memory may exceed the earlier ones', since a collector's timing moves it. */
const MOST_GROWTH = 1.15;
/** A server may refuse to load a replaced file. The first comes back before waiting requests would be failed. */
const REPLACED_MS = 1000;
const LOST_AFTER_MS = 60_000;

/** In a much shorter run, the last engine is still touching its KV cache for the first time, which looks like a leak. */
const total = Number(process.argv.slice(2).find((word) => /^\d+$/.test(word)) ?? 20_000);
const replacedAt = process.argv.includes("--same-file") ? [] : [2, 4];
const model = await writeScripted(scripts);
const flags =
  "--swap-space 0.02 --max-num-seqs 24 --max-num-queued-reqs 256 --max-request-memory 128 --stall-timeout 2".split(" ");
const server = await startSubject([model.path], flags);
const integer = seededIntegers(1);
const client: Client = {
  url: server.url,
  integer,
  prompt: (script) => `${`Topic ${integer(1, 50)}. `.repeat(integer(1, 12))}${model.cue[script]} ${integer(0, 1e9)}`,
};

async function killEngine(replacesFile: boolean): Promise<void> {
  const restore = replacesFile ? await replaceModel(model.path) : undefined;
  for (const pid of server.enginePids()) process.kill(pid, "SIGKILL");
  await sleep(REPLACED_MS);
  restore?.();
}

const mix = Object.entries(kinds);
const failures: string[] = [];
const memory: { requests: number; "server, least MiB": number; "engine, least MiB": number }[] = [];
const waits: number[] = [];
let sent = 0;
let killing = Promise.resolve();

/** The least resident memory of the server and of its engine in this period. The peaks are the greedy clients'. */
const least: number[] = [];
function noteMemory(): void {
  for (const [index, pid] of [server.pid, ...server.enginePids()].entries()) {
    // A process that has just been killed has no size.
    least[index] = Math.min(
      statusOf(pid, "VmRSS") || Number.POSITIVE_INFINITY,
      least[index] ?? Number.POSITIVE_INFINITY,
    );
  }
}

async function keepAsking(): Promise<void> {
  while (sent < total) {
    noteMemory();
    if (++sent % Math.ceil(total / PERIODS) === 0) {
      const [own = 0, engine = 0] = least.splice(0);
      const period = memory.push({ requests: sent, "server, least MiB": own, "engine, least MiB": engine });
      // The last half has one engine throughout, so that a leak in it would show.
      if (period <= PERIODS / 2) killing = killing.then(() => killEngine(replacedAt.includes(period)));
    }
    const [name, run] = mix[integer(0, mix.length - 1)] as (typeof mix)[number];
    const lost = sleep(LOST_AFTER_MS, undefined, { ref: false }).then(() => Promise.reject(new Error("No answer.")));
    const began = performance.now();
    await Promise.race([run(client), lost]).catch((error) => failures.push(`${name}: ${error.message}`));
    if (name === "chat") waits.push(performance.now() - began);
  }
}

try {
  const began = performance.now();
  const over = new AbortController();
  const nuisances = Promise.all([2, 3].map((from) => beNuisance(client, from, over.signal)));
  await Promise.all(Array.from({ length: CLIENTS }, keepAsking));
  over.abort();
  const [rounds] = await Promise.all([nuisances, killing]);
  const seconds = Math.round((performance.now() - began) / 1000);
  await sleep(1000);
  const metric = await server.metrics();
  const { server_load: load } = (await (await fetch(`${server.url}/load`)).json()) as { server_load: number };
  const left = load + metric("vllm:num_requests_running") + metric("vllm:num_requests_waiting");
  if (left > 0) failures.push(`${left} requests or sequences were never freed`);
  for (const column of ["server, least MiB", "engine, least MiB"] as const) {
    const sizes = memory.map((row) => row[column]);
    const [early, late] = [Math.max(...sizes.slice(0, -3)), sizes.at(-1) ?? 0];
    if (late > early * MOST_GROWTH) failures.push(`${column} grew from ${early} to ${late}`);
  }
  console.table(memory);
  const logged = (text: string): number => server.log().split(text).length - 1;
  const wait = (share: number): number =>
    Math.round(waits.toSorted((a, b) => a - b).at(share * (waits.length - 1)) ?? 0);
  console.log(`Beside them, ${rounds.flat().length} rounds of greedy or stalled requests:`);
  console.log(`${logged("error=queue_full")} refused for room, ${logged("error=client_stalled")} ended for stalling`);
  console.log(`A plain chat took ${wait(0.5)} ms at the median and ${wait(0.99)} ms at the 99th percentile`);
  console.log(`The server's peak was ${statusOf(server.pid, "VmHWM")} MiB`);
  const restarts = metric("plumbline:engine_restarts_total");
  console.log(`${sent} requests in ${seconds} s, ${restarts} engine restarts, ${failures.length} failures`);
  for (const failure of failures.slice(0, 10)) console.log(failure);
  process.exitCode = failures.length > 0 ? 1 : 0;
} finally {
  await server.stop();
  model.remove();
}
