// What stands between a runtime's server and the app: the address, and each request's connection.

export interface Connection {
  /** The peer's IP address, or `""` on a Unix socket. */
  readonly address: string;
  /** Closes it within a few seconds, whether or not the peer reads what is left. */
  close(): void;
}

/** A caller in this process has no connection. */
export type App = (request: Request, connection?: Connection) => Promise<Response>;

export type Address =
  | {
      readonly host: string;
      /** 0 picks a free port. */
      readonly port: number;
      /** In PEM. */
      readonly tls?: { readonly cert: string; readonly key: string };
    }
  | { readonly socket: string };

export interface RuntimeServer {
  readonly port: number | undefined;
  /** Resolves when no answer is under way. */
  finish(): Promise<void>;
}

/** Longer than clients keep an idle connection, so that the server never closes one that they are about to use. */
export const IDLE_SECONDS = 255;
