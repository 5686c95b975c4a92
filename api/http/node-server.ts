// Serves the app through node:http, which shows when a socket closes and can close one. Deno's own server does neither.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { Address, App, RuntimeServer } from "./connection.ts";
import { IDLE_SECONDS } from "./connection.ts";

function requestOf(incoming: IncomingMessage, signal: AbortSignal): Request {
  const { method = "GET", url = "/", rawHeaders } = incoming;
  const headers = new Headers();
  for (let at = 0; at < rawHeaders.length; at += 2) headers.append(rawHeaders[at] ?? "", rawHeaders[at + 1] ?? "");
  const chunks = incoming.iterator({ destroyOnReturn: false });
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const { done, value } = await chunks.next();
    if (done) controller.close();
    else controller.enqueue(value);
  };
  const body = method === "GET" || method === "HEAD" ? null : new ReadableStream({ pull }, { highWaterMark: 0 });
  return new Request(url.startsWith("/") ? `http://host${url}` : url, { method, headers, body, signal });
}

async function answer(app: App, incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
  const { socket } = incoming;
  const gone = new AbortController();
  const { signal } = gone;
  outgoing.on("close", () => outgoing.writableFinished || gone.abort());
  const request = requestOf(incoming, signal);
  const close = (): void => void setTimeout(() => socket.destroy(), 1000).unref();
  const response = await app(request, { address: socket.remoteAddress ?? "", close });
  outgoing.writeHead(response.status, Object.fromEntries(response.headers));
  const reader = response.body?.getReader();
  const cancel = (): void => void reader?.cancel().catch(() => {});
  if (signal.aborted) cancel();
  signal.addEventListener("abort", cancel);
  if (response.headers.get("content-type")?.startsWith("text/event-stream")) outgoing.flushHeaders();
  for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
    if (!outgoing.write(part.value)) await once(outgoing, "drain", { signal });
  }
  outgoing.end();
  // The rest of a refused body stands before the connection's next request.
  if (!incoming.complete) socket.setTimeout(IDLE_SECONDS * 1000, () => socket.destroy());
  if (request.body && !request.body.locked) for await (const _chunk of request.body);
}

export async function listenWithNode(app: App, address: Address): Promise<RuntimeServer> {
  const handle = (incoming: IncomingMessage, outgoing: ServerResponse): void =>
    void answer(app, incoming, outgoing).catch(() => incoming.socket.destroy());
  // The app times uploads itself, and a request may have no Host.
  const options = { requestTimeout: 0, headersTimeout: IDLE_SECONDS * 1000, requireHostHeader: false };
  const tls = "tls" in address ? address.tls : undefined;
  const server = tls ? createTlsServer({ ...options, ...tls }, handle) : createServer(options, handle);
  server.keepAliveTimeout = IDLE_SECONDS * 1000;
  server.listen("socket" in address ? { path: address.socket } : { host: address.host, port: address.port });
  await once(server, "listening");
  return {
    port: (server.address() as AddressInfo | null)?.port,
    finish: () => new Promise((resolve) => server.close(() => resolve())),
  };
}
