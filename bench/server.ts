// Starts a server, ours or the peer, and is its HTTP client.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export interface Reply {
  readonly text: string;
  readonly tokens: number;
  /** When each piece of text arrived, in milliseconds. */
  readonly arrivals: readonly number[];
}

/** Is called with the reply so far for each piece of text, and ends the request by returning "stop". */
type OnText = (reply: Reply) => "stop" | undefined;

/** A running server: ours or the peer. */
export interface Server {
  readonly startSeconds: number;
  stream(path: string, body: object, onText?: OnText): Promise<Reply>;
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

interface Chunk {
  readonly choices?: readonly { readonly text?: string; readonly delta?: { readonly content?: string | null } }[];
  readonly usage?: { readonly completion_tokens: number } | null;
  readonly error?: unknown;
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

async function read(response: Response, onText?: OnText): Promise<Reply> {
  const reply = { text: "", tokens: 0, arrivals: [] as number[] };
  let rest = "";
  for await (const received of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const lines = (rest + received).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter((candidate) => candidate.startsWith("data: {"))) {
      const { choices, usage, error } = JSON.parse(line.slice(6)) as Chunk;
      if (error !== undefined) throw new Error(`The stream failed: ${line}`);
      reply.tokens = usage?.completion_tokens ?? reply.tokens;
      const text = choices?.[0]?.delta?.content ?? choices?.[0]?.text;
      if (!text) continue;
      reply.text += text;
      reply.arrivals.push(performance.now());
      if (onText?.(reply) === "stop") return reply;
    }
  }
  return reply;
}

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
  const streamed = { stream: true, stream_options: { include_usage: true } };
  return {
    startSeconds: (performance.now() - began) / 1000,
    stream: async (path, body, onText) => read(await send(url + path, { ...streamed, ...body }), onText),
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
