// Starts a server, ours or the peer, and is its HTTP client.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type Transport, viaFetch } from "../cli/client/endpoint.ts";
import { type OnOutput, type TimedReply, timedReply } from "../cli/load/timed-reply.ts";

/** A running server: ours or the peer. */
export interface Server {
  readonly startSeconds: number;
  stream(path: string, body: object, onOutput?: OnOutput): Promise<TimedReply>;
  /** The body goes as JSON, unless it is a form. */
  post(path: string, body: object): Promise<unknown>;
  get(path: string): Promise<string>;
  /** The end of what it has written to stderr. */
  log(): string;
  /** Of the process and its children: all that is resident, or only what no file backs. */
  memoryBytes(field: "VmRSS" | "RssAnon"): number;
  /** The time that the process and its children have run for. */
  processorSeconds(): number;
  stop(): Promise<void>;
}

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** A process and all of its descendants. */
function family(pid: string): string[] {
  const children = readProc(`${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
  return [pid, ...children.flatMap(family)];
}

/** Empty if the process has gone. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return "";
  }
}

function memoryBytes(pids: readonly string[], field: string): number {
  const line = new RegExp(`${field}:\\s*(\\d+)`);
  return pids.reduce((sum, pid) => sum + 1024 * Number(line.exec(readProc(`${pid}/status`))?.[1]), 0);
}

function processorSeconds(pid: string): number {
  const [user, system] = readProc(`${pid}/stat`)
    .replace(/^.*\) /s, "")
    .split(" ")
    .slice(11);
  return (Number(user) + Number(system)) / 100;
}

/** A process gives its memory back when the last of its threads ends, and the first may be a zombie before that. */
function hasEnded(pid: string): boolean {
  const status = readProc(`${pid}/status`);
  return status === "" || (/^State:\s*Z/m.test(status) && /^Threads:\s*1$/m.test(status));
}

async function send(url: string, body: object): Promise<Response> {
  const isForm = body instanceof FormData;
  const headers = { ...(!isForm && { "content-type": "application/json" }), connection: "close" };
  const sent = isForm ? body : JSON.stringify({ model: "bench", ...body });
  const response = await fetch(url, { method: "POST", headers, body: sent });
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return response;
}

/** A connection for each request. */
const transport: Transport = (url, request) =>
  viaFetch(url, { ...request, headers: { ...request.headers, connection: "close" } });

/** Starts a command that takes `--port`, and waits until it is healthy. */
async function startServer([program = "", ...words]: readonly string[]): Promise<Server> {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const began = performance.now();
  const child = spawn(program, [...words, "--port", `${port}`], { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (data) => {
    log = `${log}${data}`.slice(-20_000);
  });
  const healthy = async (): Promise<boolean> => (await fetch(`${url}/health`).catch(() => undefined))?.ok ?? false;
  while (!(await healthy())) {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error(`${program} did not start:\n${log}`);
    await sleep(5);
  }
  return {
    startSeconds: (performance.now() - began) / 1000,
    stream: (path, body, onOutput) =>
      timedReply({ base: url, transport }, path, { model: "bench", ...body }, { onOutput }),
    post: async (path, body) => (await send(url + path, body)).json(),
    get: async (path) => (await fetch(url + path)).text(),
    log: () => log,
    memoryBytes: (field) => memoryBytes(family(`${child.pid}`), field),
    processorSeconds: () => family(`${child.pid}`).reduce((sum, pid) => sum + processorSeconds(pid), 0),
    async stop() {
      const pids = family(`${child.pid}`);
      child.kill("SIGKILL");
      await exited;
      // Our engine outlives its server by a moment, and the next to start needs its cores and its memory.
      while (!pids.every(hasEnded)) await sleep(5);
    },
  };
}

/** Runs `work` against a fresh server. */
export async function withServer<T>(command: readonly string[], work: (server: Server) => Promise<T>): Promise<T> {
  const server = await startServer(command);
  try {
    return await work(server);
  } finally {
    await server.stop();
  }
}
