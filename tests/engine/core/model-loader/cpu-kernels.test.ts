// Which CPU kernels a server starts with, on how many threads, and what its log says of them.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { enableSound } from "../../../../engine/core/model-loader/cpu-kernels.ts";
import { cpuQuota } from "../../../../engine/core/model-loader/cpu-quota.ts";
import { describeMachine } from "../../../../engine/core/model-loader/machine.ts";
import { instructionSets } from "../../../../ffi/instruction-sets.ts";
import { tinyModels } from "../../../support/in-process.ts";
import { plumblineCommand, SLOW, startServer, whenServing } from "../../../support/server.ts";
import { COMPLETIONS, postJson } from "../../../support/wire.ts";

const tiny = tinyModels();
const flags = readFileSync("/proc/cpuinfo", "utf8").replaceAll("_", "").split(/\s/);
const isMet = (option) => !option.startsWith("-m") || flags.includes(option.slice(2).replace("-", ""));
const sets = instructionSets.filter(({ options }) => options.every(isMet)).map(({ name }) => name);

/** What the log says of the kernels, and a greedy answer. */
async function served(choice) {
  const server = await startServer(await tiny("qwen3"), ["--kv-cache-dtype", "f32"], { PLUMBLINE_CPU_KERNELS: choice });
  const body = { prompt: "A prompt of some length", temperature: 0, max_tokens: 24 };
  const { choices } = await postJson(server, COMPLETIONS, body).finally(() => server.stop());
  assert.doesNotMatch(server.log(), /self-test/);
  return { summary: /CPU kernels: (.*)/.exec(server.log())?.[1], text: choices[0].text };
}

function summaryOf(set) {
  if (process.arch === "arm64") return `ggml's, with our attention, for ${set}`;
  return set === "plain" ? "ggml's, with our attention and barrier" : `our own, for ${set}`;
}

test("the best set is the default, any other can be forced, and all answer as ggml does", SLOW, async () => {
  const off = await served("off");
  assert.equal(off.summary, "ggml's (ours are off)");
  assert.match(off.text, /^[a-z]{24}$/);
  for (const choice of ["", " Auto "]) {
    assert.deepEqual(await served(choice), { summary: summaryOf(sets.at(-1)), text: off.text });
  }
  for (const set of sets) assert.deepEqual(await served(set), { summary: summaryOf(set), text: off.text });
});

test("a misspelt set, or one that the processor lacks, is refused with the choices", SLOW, async () => {
  const lacking = instructionSets.map(({ name }) => name).filter((name) => !sets.includes(name));
  for (const choice of ["avx-2", ...lacking.slice(0, 1)]) {
    const due = `PLUMBLINE_CPU_KERNELS is "${choice}", but on this processor it must be one of auto, off, ${sets.join(", ")}.`;
    await assert.rejects(served(choice), ({ message }) => /status [1-9]/.test(message) && message.includes(due));
  }
});

/** Runs `enableSound` on kernels whose self-tests give these errors. */
function judged(errors) {
  const states = Object.fromEntries(Object.keys(errors).map((name) => [name, false]));
  const kernels = Object.entries(errors).map(([name, error]) => ({
    name,
    selfTest: () => error,
    enable: (enabled) => Object.assign(states, { [name]: enabled }),
  }));
  const { enabled, warnings } = enableSound(kernels);
  assert.deepEqual(
    enabled,
    Object.keys(states).filter((name) => states[name]),
  );
  return { enabled, warnings };
}

test("a kernel that disagrees with ggml stays off, and the log says so", () => {
  const { enabled, warnings } = judged({ barrier: 0, q8_0: 0.731, bf16: 0.004, rope: 1 / 0, norm: Number.NaN, f16: 0 });
  assert.deepEqual(enabled, ["barrier", "bf16", "f16"]);
  assert.deepEqual(describeMachine({ gpus: [], cpuKernels: { summary: "ours", warnings } }, 1).slice(2), [
    "Warning: the q8_0 kernel differs from ggml by 0.73 in its self-test, so ggml's is used instead",
    "Warning: the rope kernel gave no result in its self-test, so ggml's is used instead",
    "Warning: the norm kernel gave no result in its self-test, so ggml's is used instead",
  ]);
});

test("without the barrier, every kernel stays off", () => {
  assert.deepEqual(judged({ barrier: 1 / 0, q8_0: 0 }), {
    enabled: [],
    warnings: ["Warning: the barrier kernel gave no result in its self-test, so ggml's kernels are used instead"],
  });
});

/** The processors that a list such as `0-3,8` names. */
const listed = (list) =>
  list.split(",").flatMap((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, at) => first + at);
  });

async function defaultThreads(processors) {
  const words = [...plumblineCommand(), "serve", await tiny("qwen3"), "--port", "0", "--device", "cpu"];
  const child = spawn("taskset", ["--cpu-list", processors.join(), ...words], { stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    log += text;
  });
  await (await whenServing({ child, log: () => log, exited: once(child, "close") })).stop();
  return Number(/Running on the CPU with (\d+) thread/.exec(log)?.[1]);
}

test("by default there is a thread for each physical core that the process may use", SLOW, async () => {
  const allowed = listed(/Cpus_allowed_list:\s*(\S+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]);
  const system = (path) => readFileSync(`/sys/devices/system/cpu/${path}`, "utf8");
  const cores = new Set(listed(system("online")).map((id) => system(`cpu${id}/topology/thread_siblings_list`))).size;
  assert.equal(await defaultThreads(allowed), Math.max(1, Math.min(cores, allowed.length, Math.floor(cpuQuota()))));
  assert.equal(await defaultThreads(allowed.slice(0, 1)), 1);
});
