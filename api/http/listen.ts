// Listens on a port or a Unix socket, with Bun's server, or under Deno with node:http.

import { lstatSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { SetupError } from "../../common/setup-error.ts";
import { type Address, type App, IDLE_SECONDS, type RuntimeServer } from "./connection.ts";

export type { Address, App };

export interface Listener {
  /** Such as `http://127.0.0.1:8000` or `unix:/run/plumbline.sock`. */
  readonly url: string;
  /** Stops listening, and gives finished answers a moment to reach their clients. */
  close(): Promise<void>;
}

const FLUSH_MS = 2000;

export async function listen(app: App, address: Address): Promise<Listener> {
  if ("socket" in address) await clearSocket(address.socket);
  let server: RuntimeServer;
  try {
    server =
      "deno" in process.versions
        ? await (await import("./node-server.ts")).listenWithNode(app, address)
        : listenWithBun(app, address);
  } catch (error) {
    throw new SetupError(explain(error as NodeJS.ErrnoException, address));
  }
  return {
    url: urlOf(address, server.port),
    async close() {
      await Promise.race([server.finish(), sleep(FLUSH_MS)]);
      if ("socket" in address) rmSync(address.socket, { force: true });
    },
  };
}

/** Deno has no way to ask for this. */
export function collectGarbage(): void {
  if (!("deno" in process.versions)) Bun.gc(true);
}

function listenWithBun(app: App, address: Address): RuntimeServer {
  const place =
    "socket" in address ? { unix: address.socket } : { hostname: address.host, port: address.port, tls: address.tls };
  const server = Bun.serve({
    ...(place as object),
    development: false,
    idleTimeout: IDLE_SECONDS,
    // The app has its own limit, and refuses in the dialect's envelope.
    maxRequestBodySize: Number.MAX_SAFE_INTEGER,
    fetch(request, self) {
      // A body can take any time to generate, with nothing to send meanwhile.
      self.timeout(request, 0);
      return app(request, { address: self.requestIP(request)?.address ?? "", close: () => self.timeout(request, 1) });
    },
  });
  return { port: server.port, finish: () => server.stop() };
}

/** Removes the socket that a killed server left behind, and nothing else. */
async function clearSocket(path: string): Promise<void> {
  const { connect } = await import("node:net");
  const fault = await new Promise<NodeJS.ErrnoException | undefined>((resolve) => {
    const probe = connect(path, () => {
      probe.destroy();
      resolve(undefined);
    }).on("error", resolve);
  });
  if (!fault) throw new SetupError(`${path} is in use. Stop the program that has it, or give --uds another path.`);
  try {
    const found = lstatSync(path, { throwIfNoEntry: false });
    if (found && !found.isSocket()) throw new Error("it exists and is not a socket");
    if (found && fault.code !== "EACCES") rmSync(path);
  } catch (error) {
    throw new SetupError(explain(error as Error, { socket: path }));
  }
}

function urlOf(address: Address, port: number | undefined): string {
  if ("socket" in address) return `unix:${address.socket}`;
  const { host, tls } = address;
  return `${tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

function explain({ code, message }: NodeJS.ErrnoException, address: Address): string {
  if ("socket" in address) {
    return `Cannot listen on ${address.socket} (${message}). Give --uds a new, short path in a folder that this user may write to.`;
  }
  const { host, port } = address;
  if (code === "EADDRINUSE") {
    return `Port ${port} on ${host} is in use. Stop the program that has it, or choose another with --port.`;
  }
  if (code === "EACCES") return `This user may not listen on port ${port}. Choose one above 1023 with --port.`;
  return `Cannot listen on ${host} (${message}). Give --host an address of this machine, such as 127.0.0.1 or 0.0.0.0.`;
}
