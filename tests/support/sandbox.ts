// Runs a test with caches and a mock hub of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { SetupError } from "../../common/setup-error.ts";
import { resolveModel } from "../../models/resolve.ts";
import { filesIn, startMockHub } from "./mock-hub.ts";
import { plumblineCommand } from "./server.ts";
import { writeTinyCheckpoint } from "./tiny-checkpoint.ts";

const isOurs = (name) => /^(HF_|HUGGING|TRANSFORMERS_|PLUMBLINE_CACHE)/.test(name);

/** A test with caches and a hub of its own, and none of the developer's Hugging Face settings. */
export function sandboxTest(name, body, options = {}) {
  test(name, { timeout: 60_000, ...options }, async () => {
    const root = realpathSync(mkdtempSync(join(tmpdir(), "plumbline-models-")));
    const hub = await startMockHub();
    const saved = Object.entries(process.env).filter(([variable]) => isOurs(variable));
    const useVariables = (entries) => {
      for (const variable of Object.keys(process.env).filter(isOurs)) delete process.env[variable];
      for (const [variable, value] of entries) process.env[variable] = value;
    };
    const cache = join(root, "cache");
    useVariables(Object.entries({ HF_HOME: join(root, "hf"), HF_ENDPOINT: hub.url, PLUMBLINE_CACHE: cache }));
    const lines = [];
    try {
      await body({
        root,
        hub,
        lines,
        hubCache: join(root, "hf/hub"),
        converted: join(cache, "models"),
        resolve: (model, more) => resolveModel(model, { log: (line) => lines.push(line), ...more }),
        /** Writes a tiny checkpoint, and gives its folder, files and tensors. */
        checkpoint(architecture = "qwen3", more = {}) {
          const folder = mkdtempSync(join(root, "checkpoint-"));
          const tensors = writeTinyCheckpoint(folder, architecture, more);
          return { folder, tensors, files: filesIn(folder) };
        },
      });
    } finally {
      useVariables(saved);
      await hub.stop();
      rmSync(root, { recursive: true, force: true });
    }
  });
}

/** Asserts a SetupError, which the command prints without a stack, whose message has every pattern. */
export function refuses(promise, ...patterns) {
  return assert.rejects(promise, (error) => {
    assert.ok(error instanceof SetupError, error.stack);
    for (const pattern of patterns) assert.match(error.message, pattern);
    return true;
  });
}

/** Every path under a folder, which may be absent. */
export function tree(folder) {
  mkdirSync(folder, { recursive: true });
  return readdirSync(folder, { recursive: true }).sort();
}

/** Starts a command, under `wrapper` if there is one. `done` gives its status and output. */
export function plumbline(words, wrapper = []) {
  const [program, ...rest] = [...wrapper, ...plumblineCommand(), ...words];
  const child = spawn(program, rest, { env: { ...process.env }, stdio: ["ignore", "pipe", "pipe"] });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (output[name] += text));
  return { child, output, done: once(child, "close").then(([status]) => ({ status, ...output })) };
}

export async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 5));
}
