// Converts an adapter on a thread of its own, so that the server's streams go on meanwhile.

import { Worker } from "node:worker_threads";
import { SetupError } from "../../common/setup-error.ts";
import type { Log } from "../files/progress.ts";
import { NoAdapter } from "./faults.ts";
import type { AdapterOrder, Answer } from "./order.ts";

/** Gives the bytes of the converted matrices. */
export function convertOnThread(order: AdapterOrder, log: Log): Promise<number> {
  // A compiled executable has this module at the project's root, and the worker at its own path.
  const entry = import.meta.url.endsWith("/thread.ts") ? "./worker.ts" : "./models/adapters/worker.js";
  const worker = new Worker(new URL(entry, import.meta.url), { workerData: order });
  return new Promise<number>((resolve, reject) => {
    worker.on("error", reject);
    worker.on("exit", (status) => reject(new Error(`Converting ${order.path} stopped with status ${status}`)));
    worker.on("message", (answer: Answer) => {
      if ("log" in answer) log(answer.log);
      else if ("bytes" in answer) resolve(answer.bytes);
      else reject(new (answer.isAbsent ? NoAdapter : SetupError)(answer.refusal));
    });
  }).finally(() => worker.terminate());
}
