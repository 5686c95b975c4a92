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

/** A running server: ours or the peer. */
export interface Server {
  readonly startSeconds: number;
  /** Streams a completion. `onText` is called for each piece, and ends the request by returning "stop". */
  stream(path: string, body: object, onText?: () => "stop" | undefined): Promise<Reply>;
  post(path: string, body: object): Promise<unknown>;
  /** The end of what it has written to stderr. */
  log(): string;
  /** Of the process and its children. */
  residentBytes(): number;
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

function residentBytes(pid: string): number {
  const kilobytes = Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  return children.reduce((sum, child) => sum + residentBytes(child), kilobytes * 1024);
}

async function send(url: string, body: object): Promise<Response> {
  const headers = { "content-type": "application/json", connection: "close" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ model: "bench", ...body }) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return response;
}

async function read(response: Response, onText?: () => "stop" | undefined): Promise<Reply> {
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
      if (onText?.() === "stop") return reply;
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
    stream: async (path, body, onText) => read(await send(url + path, { ...body, ...streamed }), onText),
    post: async (path, body) => (await send(url + path, body)).json(),
    log: () => log,
    residentBytes: () => residentBytes(`${child.pid}`),
    async stop() {
      child.kill("SIGKILL");
      await exited;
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
