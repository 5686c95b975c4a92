// Has a process of its own measure the memory that a model would take.

import { spawnSync } from "node:child_process";
import { type Answer, estimateCommand, type Question } from "../protocol/estimate.ts";
import { ownCommand, ownProgram } from "./own-command.ts";

export function askEstimate(question: Question): Answer {
  const { status, signal, stdout } = spawnSync(ownProgram, ownCommand(estimateCommand, JSON.stringify(question)), {
    argv0: process.execPath,
    stdio: ["ignore", "pipe", "inherit"],
    encoding: "utf8",
  });
  if (status === 0) return JSON.parse(stdout);
  if (signal === "SIGABRT") return { unloadable: "libllama aborts on it" };
  return { fault: `The process that measures the model stopped with ${signal ?? `exit code ${status}`}.` };
}
