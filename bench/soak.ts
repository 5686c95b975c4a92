/**
 * Mixed requests against a scripted model whose every answer is known, while its engine is killed again and again.
 *
 *   bun bench/soak.ts [REQUESTS]      PLUMBLINE_EXECUTABLE names a built server; the default is the source
 */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { seededIntegers } from "./random.ts";
import { type Client, kinds } from "./soak/requests.ts";
import { startSubject } from "./soak/subject.ts";

const CLIENTS = 16;
const PERIODS = 10;
/** How much the last half's memory may exceed the first half's, since a collector's timing moves it by some. */
const MOST_GROWTH = 1.15;
const LOST_AFTER_MS = 60_000;

const total = Number(process.argv[2] ?? 10_000);
const server = await startSubject(["--disable-uvicorn-access-log", "--swap-space", "0.02"]);
const integer = seededIntegers(1);
const client: Client = {
  url: server.url,
  integer,
  prompt: (script) => `${`Topic ${integer(1, 50)}. `.repeat(integer(1, 12))}${server.cue[script]} ${integer(0, 1e9)}`,
};

function mebibytes(pid: number): number {
  return Math.round(Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024);
}

const mix = Object.entries(kinds);
const failures: string[] = [];
const memory: { requests: number; "server MiB": number; "engine MiB": number }[] = [];
let sent = 0;

async function keepAsking(): Promise<void> {
  while (sent < total) {
    if (++sent % Math.ceil(total / PERIODS) === 0) {
      memory.push({ requests: sent, "server MiB": mebibytes(server.pid), "engine MiB": mebibytes(server.enginePid()) });
      // The last half has one engine throughout, so that a leak in it would show.
      if (memory.length <= PERIODS / 2) process.kill(server.enginePid(), "SIGKILL");
    }
    const [name, run] = mix[integer(0, mix.length - 1)] as (typeof mix)[number];
    const lost = sleep(LOST_AFTER_MS, undefined, { ref: false }).then(() => Promise.reject(new Error("No answer.")));
    await Promise.race([run(client), lost]).catch((error) => failures.push(`${name}: ${error.message}`));
  }
}

try {
  const began = performance.now();
  await Promise.all(Array.from({ length: CLIENTS }, keepAsking));
  const seconds = Math.round((performance.now() - began) / 1000);
  await sleep(1000);
  const metric = await server.metrics();
  const { server_load: load } = (await (await fetch(`${server.url}/load`)).json()) as { server_load: number };
  const left = load + metric("vllm:num_requests_running") + metric("vllm:num_requests_waiting");
  if (left > 0) failures.push(`${left} requests or sequences were never freed`);
  for (const column of ["server MiB", "engine MiB"] as const) {
    const sizes = memory.map((row) => row[column]);
    const [early, late] = [Math.max(...sizes.slice(0, PERIODS / 2)), Math.max(...sizes.slice(PERIODS / 2))];
    if (late > early * MOST_GROWTH) failures.push(`${column} grew from ${early} to ${late}`);
  }
  console.table(memory);
  const restarts = metric("plumbline:engine_restarts_total");
  console.log(`${sent} requests in ${seconds} s, ${restarts} engine restarts, ${failures.length} failures`);
  for (const failure of failures.slice(0, 10)) console.log(failure);
  process.exitCode = failures.length > 0 ? 1 : 0;
} finally {
  await server.stop();
}
