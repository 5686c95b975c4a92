// The entry of the thread that converts one adapter.

import { parentPort, workerData } from "node:worker_threads";
import { SetupError } from "../../common/setup-error.ts";
import { convertAdapter } from "./convert-adapter.ts";
import { NoAdapter } from "./faults.ts";
import type { AdapterOrder, Answer } from "./order.ts";

const answer = (message: Answer): void => parentPort?.postMessage(message);

try {
  answer({ bytes: await convertAdapter(workerData as AdapterOrder, (log) => answer({ log })) });
} catch (error) {
  if (!(error instanceof SetupError)) throw error;
  answer({ refusal: error.message, isAbsent: error instanceof NoAdapter });
}
