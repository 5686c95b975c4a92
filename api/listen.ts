import { SetupError } from "../engine/errors.ts";
import type { App } from "./router.ts";

export interface Address {
  readonly host: string;
  /** 0 picks a free port. */
  readonly port: number;
}

export interface Listener {
  readonly port: number;
  /** Stops listening and drops open connections. */
  close(): Promise<void>;
}

interface DenoRuntime {
  serve(
    options: { hostname: string; port: number; signal: AbortSignal; onListen(): void },
    handler: App,
  ): { addr: { port: number }; finished: Promise<void> };
}
declare const Deno: DenoRuntime | undefined;

export async function listen(app: App, address: Address): Promise<Listener> {
  try {
    return typeof Deno === "undefined" ? listenWithBun(app, address) : listenWithDeno(Deno, app, address);
  } catch (error) {
    throw new SetupError(explain(error as NodeJS.ErrnoException, address));
  }
}

function listenWithBun(app: App, { host, port }: Address): Listener {
  const server = Bun.serve({
    hostname: host,
    port,
    development: false,
    // Longer than clients keep an idle connection, so that the server never closes one that they are about to use.
    idleTimeout: 255,
    // The app has its own limit, and refuses in the dialect's envelope.
    maxRequestBodySize: Number.MAX_SAFE_INTEGER,
    fetch(request, self) {
      // A body can take any time to generate, with nothing to send meanwhile.
      self.timeout(request, 0);
      return app(request);
    },
  });
  return { port: server.port as number, close: () => server.stop(true) };
}

function listenWithDeno(deno: DenoRuntime, app: App, { host, port }: Address): Listener {
  const closing = new AbortController();
  const server = deno.serve({ hostname: host, port, signal: closing.signal, onListen: () => {} }, app);
  return {
    port: server.addr.port,
    close() {
      closing.abort();
      return server.finished;
    },
  };
}

function explain({ code, message }: NodeJS.ErrnoException, { host, port }: Address): string {
  if (code === "EADDRINUSE") {
    return `Port ${port} on ${host} is in use. Stop the program that has it, or choose another with --port.`;
  }
  if (code === "EACCES") return `This user may not listen on port ${port}. Choose one above 1023 with --port.`;
  return `Cannot listen on ${host} (${message}). Give --host an address of this machine, such as 127.0.0.1 or 0.0.0.0.`;
}
