// The executable that an x64 machine builds for Arm, under qemu-user.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { before, describe, test } from "node:test";
import { root } from "../../ffi/build/steps.ts";
import { assertCpuHooksHold, assertOtherHooksHold, assertRunpathsClosed, readElf } from "../ffi/library-guards.ts";
import { effort } from "../ffi/native/programs.ts";
import { tinyModels } from "../support/in-process.ts";
import { engineOf, plumblineCommand, whenServing } from "../support/server.ts";
import { COMPLETIONS, postJson } from "../support/wire.ts";
import { armLibraries, buildFlags, executable, needsEmulator } from "./emulator.ts";

const SLOW = { timeout: 1_800_000 };
const tiny = tinyModels();
const emulated = join(root, "tests/arm/plumbline");

/** What a tiny model says, with the logprobs, and the log and the ggml module of the server that said it. */
async function answerOf([program, ...first], env = {}) {
  const words = ["serve", await tiny("qwen3"), "--port", "0", "--device", "cpu", "--threads", "2"];
  const child = spawn(program, [...first, ...words], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });
  const server = await whenServing({ child, log: () => log, exited: once(child, "close") });
  try {
    const body = { prompt: "A prompt of some length. ".repeat(4), temperature: 0, max_tokens: 12, logprobs: 1 };
    const [{ text, logprobs }] = (await postJson(server, COMPLETIONS, body)).choices;
    const module = /libggml-cpu-(.*)\.so/.exec(readFileSync(`/proc/${engineOf(server)}/maps`, "utf8"))[1];
    return { text, logprobs: logprobs.token_logprobs, log, module };
  } finally {
    await server.stop();
  }
}

describe("the Arm executable", { skip: needsEmulator() }, () => {
  before(() => {
    execFileSync("npm", ["run", "build", "--", ...buildFlags], { cwd: root, stdio: "pipe" });
  }, SLOW);

  test("it is for Arm, and its libraries take our hooks", SLOW, () => {
    assert.match(readElf(executable, "--file-header"), /Machine: +AArch64/);
    assertCpuHooksHold(armLibraries(), "arm64");
    assertOtherHooksHold(armLibraries());
    assertRunpathsClosed(armLibraries());
  });

  test("it serves a scripted model with none of the five faults", SLOW, () => {
    const words = ["test", "--timeout=600000", "tests/e2e/five-faults.test.ts"];
    const env = { ...process.env, PLUMBLINE_EXECUTABLE: emulated };
    const { status, stderr } = spawnSync("node_modules/.bin/bun", words, { cwd: root, env, encoding: "utf8" });
    assert.equal(status, 0, stderr);
    assert.ok(Number(/(\d+) pass/.exec(stderr)[1]) >= 5, stderr);
  });

  // The N1 of AWS's Graviton 2 has dot products, the A53 has no extension, and qemu's `max` has SVE 2 and `i8mm`.
  const modules = {
    "neoverse-n1": "armv8.2_2",
    ...(effort > 1 && { "cortex-a53": "armv8.0_1", "max,sme=off": "armv8.6_2" }),
  };
  for (const [processor, dueModule] of Object.entries(modules)) {
    test(`as ${processor}, it picks NEON and ggml's ${dueModule}, and answers as this machine does`, SLOW, async () => {
      const due = await answerOf(plumblineCommand());
      const { text, logprobs, log, module } = await answerOf([emulated], { QEMU_CPU: processor });
      assert.match(log, /CPU kernels: ggml's, with our attention, for neon\n/);
      assert.doesNotMatch(log, /self-test/);
      assert.deepEqual([module, text], [dueModule, due.text]);
      for (const [at, logprob] of logprobs.entries()) assert.ok(Math.abs(logprob - due.logprobs[at]) < 0.01, `${at}`);
    });
  }
});
