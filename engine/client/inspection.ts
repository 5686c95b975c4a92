// Has a process of its own look for a device, and outlives its crash or its hang.

import { spawn } from "node:child_process";
import { type InspectedDevice, type Inspection, inspectCommand, inspectionMark } from "../protocol/inspection.ts";
import { ownCommand, ownProgram } from "./own-command.ts";

export async function inspect(device: InspectedDevice, patienceMs = 60_000): Promise<Inspection> {
  const child = spawn(ownProgram, ownCommand(inspectCommand, device), {
    argv0: process.execPath,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const ending = Promise.withResolvers<string | undefined>();
  child.on("error", (error) => ending.resolve(`did not start (${error.message})`));
  child.on("close", (code, signal) =>
    ending.resolve(code === 0 ? undefined : `stopped with ${signal ?? `exit code ${code}`}`),
  );
  // A process that is stuck inside a driver may not even die, so it is not waited for.
  const timer = setTimeout(ending.resolve, patienceMs, `gave no answer in ${patienceMs / 1000} s`);
  const how = await ending.promise;
  clearTimeout(timer);
  child.kill("SIGKILL");
  const lines = output.stdout.split("\n").slice(0, -1);
  const parts = lines
    .filter((line) => line.startsWith(inspectionMark))
    .map((line) => JSON.parse(line.slice(inspectionMark.length)));
  const lastWords = output.stderr.trim().split("\n").at(-1)?.slice(0, 300);
  return Object.assign({ crash: how && (lastWords ? `${how} (${lastWords})` : how) }, ...parts);
}
