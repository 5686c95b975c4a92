// A request on a socket of its own, which can come from another loopback address, and can stall.
import { connect } from "node:net";

export interface RawRequest {
  readonly path: string;
  readonly body: string | Uint8Array;
  /** The last number of the client's address, 127.0.0.N. */
  readonly from?: number;
  readonly key?: string;
  /** `upload`: the last byte is never sent. `answer`: nothing is read. */
  readonly stalls?: "upload" | "answer";
  readonly signal?: AbortSignal;
}

/** Resolves when the connection has closed, with the answer's status, or 0 if none came. */
export function sendRaw(url: string, { path, body, from = 1, key = "", stalls, signal }: RawRequest): Promise<number> {
  const { hostname: host, port } = new URL(url);
  const bytes = typeof body === "string" ? new TextEncoder().encode(body) : body;
  const socket = connect({ host, port: Number(port), localAddress: `127.0.0.${from}` });
  const head = [`POST ${path} HTTP/1.1`, "Host: localhost", "Connection: close", `X-Api-Key: ${key}`];
  socket.write([...head, `Content-Length: ${bytes.length}`, "", ""].join("\r\n"));
  socket.write(stalls === "upload" ? bytes.subarray(0, -1) : bytes);
  let status = 0;
  if (stalls !== "answer") {
    socket.on("data", (data: Buffer) => {
      status ||= Number(data.subarray(9, 12).toString());
    });
  }
  const leave = (): void => void socket.destroy();
  signal?.addEventListener("abort", leave);
  return new Promise((resolve) => {
    socket.on("error", leave).on("close", () => {
      signal?.removeEventListener("abort", leave);
      resolve(status);
    });
  });
}
