// Fetches a model in a process of its own, so that a conversion cannot stall a running server, or end it.

import { spawn } from "node:child_process";
import { SetupError } from "../../common/setup-error.ts";
import { ownCommand, ownProgram } from "../../engine/client/own-command.ts";
import { NativeError } from "../../ffi/native-error.ts";
import { logAsJson, logsAsJson } from "../log.ts";
import type { FetchedModel } from "../startup/engine-settings.ts";
import { fetchModel } from "../startup/fetch-model.ts";
import type { ModelPlan } from "../startup/model-plan.ts";
import { fetchCommand } from "./fetch-command.ts";

interface Errand {
  readonly plan: ModelPlan;
  readonly json: boolean;
}

type Outcome = { readonly file: FetchedModel } | { readonly fault: string };

/** An abort lets the process remove what it has half written. */
export function fetchApart(plan: ModelPlan, signal: AbortSignal): Promise<FetchedModel> {
  const child = spawn(ownProgram, ownCommand(fetchCommand), {
    argv0: process.execPath,
    stdio: ["ignore", 2, 2, "ipc"],
    serialization: "advanced",
    signal,
  });
  child.send({ plan, json: logsAsJson() } satisfies Errand, () => {});
  return new Promise((resolve, reject) => {
    child.on("message", (outcome: Outcome) => {
      if ("file" in outcome) resolve(outcome.file);
      else reject(new SetupError(outcome.fault));
      child.disconnect();
    });
    child.on("error", reject);
    child.on("exit", (code, killer) => {
      const how = killer === null ? `exit code ${code}` : `signal ${killer}`;
      reject(new SetupError(`Fetching or converting ${plan.source} stopped with ${how}. See the server's log.`));
    });
  });
}

/** The other end. It stops when the server lets go of it. */
export function runFetchProcess(): void {
  process.on("disconnect", () => process.kill(process.pid, "SIGTERM"));
  process.once("message", async ({ plan, json }: Errand) => {
    if (json) logAsJson();
    const outcome: Outcome = await fetchModel(plan).then(
      (file) => ({ file }),
      (error) => {
        if (error instanceof SetupError || error instanceof NativeError) return { fault: error.message };
        throw error;
      },
    );
    process.send?.(outcome);
  });
}
