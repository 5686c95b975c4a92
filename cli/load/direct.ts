// The transport of a load. Bun's fetch would hold back all but 256 requests, and that wait would count as the server's.

import { addAbortListener } from "node:events";
import { request as http } from "node:http";
import { request as https } from "node:https";
import type { Transport } from "../client/endpoint.ts";

/** Uses no proxy, and asks for no compression, either of which could gather chunks. */
export const direct: Transport = (url, { body, ...options }) =>
  new Promise((resolve, reject) => {
    const headers = { ...options.headers, "content-length": Buffer.byteLength(body ?? "") };
    const request = (url.startsWith("https:") ? https : http)(url, { ...options, headers }, (incoming) => {
      const {
        statusCode: status,
        headers: { location },
      } = incoming;
      const stream = new ReadableStream<Uint8Array>({
        start(controller) {
          incoming.on("data", (data) => controller.enqueue(data));
          incoming.on("end", () => controller.close()).on("error", (error) => controller.error(error));
        },
        cancel: () => void incoming.removeAllListeners("data").removeAllListeners("end").destroy(),
      });
      // A Response cannot have some of the statuses that HTTP can.
      Promise.try(() => new Response(stream, { status, headers: location ? { location } : {} })).then(resolve, reject);
    });
    // Deno gives no error for a request that is aborted while it waits on a connection that was used before.
    const waiting = options.signal && addAbortListener(options.signal, () => reject(options.signal?.reason));
    request
      .on("response", () => waiting?.[Symbol.dispose]())
      .on("error", reject)
      .end(body);
  });
