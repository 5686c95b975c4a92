// What a start says of each kind of driver, with a mock driver under the real CUDA back end.

import assert from "node:assert/strict";
import { existsSync, globSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { hasPart } from "../../../ffi/unpack.ts";
import { tinyModels } from "../../support/in-process.ts";
import { needsPython, python, skipUnless } from "../../support/needs.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { SLOW, startServer } from "../../support/server.ts";
import { mockDriver } from "./mock-driver.ts";

const [file, tiny] = [scratchFiles(), tinyModels()];
const options = { ...SLOW, skip: !hasPart("cuda") && "this build has no CUDA back end" };
const bare = {
  HOME: file(""),
  PATH: "/none",
  VIRTUAL_ENV: "",
  CONDA_PREFIX: "",
  UV_CACHE_DIR: "",
  XDG_CACHE_HOME: file(""),
};

async function refusal(settings, env = {}) {
  const variables = { ...bare, PLUMBLINE_CACHE: file("cache"), ...mockDriver(settings), ...env };
  const started = startServer(await tiny("qwen3"), ["--device", "cuda"], variables);
  const { message } = await started.then((server) => server.stop()).catch((error) => error);
  return /--device cuda cannot be met: (.*)/.exec(message)?.[1] ?? message;
}

test("an old driver or GPU is told of what works with it, and not to fetch CUDA 13", options, async () => {
  const [driver, gpu] = [await refusal({ VERSION: 12_040 }), await refusal({ VERSION: 12_020, CAPABILITY: 70 })];
  assert.match(driver, /runs CUDA 12\.4, .*driver 580.*cuda-compat-13-0.*--from-source and CUDA 12/);
  assert.match(gpu, /compute capability 7\.0, .*--from-source and CUDA 12/);
  assert.doesNotMatch(driver + gpu, /fetch-cuda/);
  assert.doesNotMatch(gpu, /driver 580/);
});

test("a driver that does not start is explained", options, async () => {
  assert.match(await refusal({ STATUS: 100 }), /^CUDA found no device; .*CUDA_VISIBLE_DEVICES/);
  assert.match(await refusal({ STATUS: 803 }), /reboot/);
  assert.match(await refusal({ STATUS: 999 }), /CUDA error 999.*nvidia_uvm/);
});

const hasToolkit = existsSync("/usr/local/cuda") && "this machine has a toolkit";

test("with only a driver, the CPU serves and the log names the command", {
  ...options,
  skip: options.skip || hasToolkit,
}, async () => {
  const env = { ...bare, PLUMBLINE_CACHE: file("cache"), ...mockDriver() };
  const server = await startServer(await tiny("qwen3"), ["--device", "auto"], env);
  await server.stop();
  assert.match(
    server.log(),
    /Running on the CPU .*libcudart.so.13 and libcublas.so.13 not found; run `plumbline fetch-cuda`/,
  );
});

const environment = dirname(dirname(python));
const needsTorch = () =>
  needsPython() ||
  skipUnless(globSync("lib/*/site-packages/nvidia/cu13", { cwd: environment }).length > 0, "PyTorch for CUDA 13");

test("the back end loads on PyTorch's libraries", { ...options, skip: options.skip || needsTorch() }, async () => {
  // Only NVIDIA's runtime itself finds the mock out.
  const said = await refusal({}, { VIRTUAL_ENV: environment });
  assert.match(said, /^CUDA found no device: .*failed to initialize CUDA/);
});
