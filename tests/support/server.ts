// Starts Plumbline as a real process.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";
import { scriptedModel } from "./scripted-model.ts";

/** Options for a test that uses a server. Bun's own limit is 5 s, and a suite's is not inherited. */
export const SLOW = { timeout: 120_000 };

/** Scripted models need exact arithmetic, which a GPU does not give, and spinning threads starve parallel tests. */
export const ONE_CPU_THREAD = ["--device", "cpu", "--threads", "1"];

/** The executable named by PLUMBLINE_EXECUTABLE, or else the source under the runtime that runs the tests. */
export function plumblineCommand() {
  if (process.env.PLUMBLINE_EXECUTABLE) return [process.env.PLUMBLINE_EXECUTABLE];
  const entry = fileURLToPath(new URL("../../server.ts", import.meta.url));
  return process.versions.deno ? [process.execPath, "run", "--allow-all", entry] : [process.execPath, entry];
}

/** Starts a command. `log()` is its stderr so far, and `exited` gives its status. */
export function startPlumbline(words, env = {}) {
  const [program, ...rest] = [...plumblineCommand(), ...words];
  const child = spawn(program, rest, {
    env: { ...process.env, VLLM_API_KEY: undefined, NOTIFY_SOCKET: "", ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    log += text;
  });
  return { child, log: () => log, exited: once(child, "close").then(([status]) => status) };
}

/** Serves `model` under the name "test" on a free port, with one compute thread. Rejects if the server exits instead. */
export async function startServer(model, flags = [], env = {}) {
  const words = ["serve", model, "--port", "0", ...ONE_CPU_THREAD, "--served-model-name", "test", ...flags];
  return whenServing(startPlumbline(words, env));
}

/** Waits for a started `serve` command to say where it listens. */
export async function whenServing({ child, log, exited }) {
  const url = await new Promise((resolve, reject) => {
    child.stderr.on("data", () => {
      const found = log().match(/Serving .* at ([^\s"]+)["\n]/);
      if (found) resolve(found[1]);
    });
    exited.then((status) => reject(new Error(`the server exited with status ${status}:\n${log()}`)), reject);
  });
  return {
    url,
    pid: child.pid,
    log,
    exited,
    fetch: (path, init) => fetch(url + path, init),
    async stop() {
      child.kill("SIGTERM");
      await exited;
    },
  };
}

/** A server for a scripted model: see scripted-model.ts. It has the model's `cue` too. */
export async function startScripted(scripts, flags = [], modelOptions = {}) {
  const model = await scriptedModel(scripts, modelOptions);
  try {
    const server = await startServer(model.path, flags);
    return { ...server, cue: model.cue, stop: () => server.stop().finally(model.remove) };
  } catch (error) {
    model.remove();
    throw error;
  }
}

/** Call it inside `describe`. The object that it returns is the server from the suite's first test to its last. */
export function suiteServer(start) {
  const server = {};
  // The first start of a real model downloads and converts it.
  before(async () => void Object.assign(server, await start()), { timeout: 600_000 });
  after(() => server.stop?.());
  return server;
}

/** The process id of a server's only engine. */
export const engineOf = ({ pid }) => Number(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"));
