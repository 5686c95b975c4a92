// The real CUDA back end and our kernels, as nvcc compiles them, on a pretend runtime that counts and computes nothing.

import assert from "node:assert/strict";
import { test } from "node:test";
import { driveEngine } from "../../../../bench/cuda/host-steps.ts";
import { pretendRuntime } from "../../../../bench/cuda/pretend-runtime.ts";
import { randomModel } from "../../../../bench/random-model.ts";
import { shapes } from "../../../../bench/shapes.ts";
import { libraryFolder } from "../../../../ffi/unpack.ts";
import { needsPython } from "../../../support/needs.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { startServer } from "../../../support/server.ts";

const lacksBackEnd =
  process.arch === "arm64" && !libraryFolder("cuda") && "on Arm, this needs a build with --cuda-backend";
const SLOW = { timeout: 1_800_000, skip: lacksBackEnd || needsPython() };
const file = scratchFiles();
const model = () => randomModel(shapes.tiny, "Q8_0");
const crowd = { clients: 40, requests: 160, prompt: [64, 512], output: [32, 256] };

test("while clients come and go, decode steps replay a graph, and only picks come back", SLOW, async () => {
  const path = await model();
  const { cells, bytesUsed, steps } = driveEngine({ path, paged: true, traffics: [crowd] });
  const decodes = steps[0].filter(({ prefills }) => !prefills);
  assert.ok(decodes.length > 300 && decodes.every(({ replayed }) => replayed));
  assert.deepEqual(
    [...new Set(decodes.map(({ tokens }) => tokens))].sort((a, b) => a - b),
    [1, 2, 4, 8, 16, 24, 32, 40],
  );
  // One kernel changes the table, and one samples.
  assert.ok(decodes.every(({ launches }) => launches === 2));
  assert.ok(steps[0].every(({ bytesDown }) => bytesDown <= 40 * 172));
  assert.ok(cells === 2 ** 22 && bytesUsed < 0.9 * 80 * 2 ** 30);

  const [stock] = driveEngine({ path, paged: false, traffics: [{ ...crowd, requests: 40 }] }).steps;
  assert.ok(stock.some(({ bytesDown }) => bytesDown >= 30 * 4 * shapes.tiny.vocabulary));
});

test("the cache fills --gpu-memory-utilization", SLOW, async () => {
  const path = await randomModel({ ...shapes.tiny, name: "Qwen3-deep", layers: 16, heads: 8, keyHeads: 8 }, "Q8_0");
  const { bytesUsed } = driveEngine({ path, paged: true, traffics: [] });
  const used = bytesUsed / (80 * 2 ** 30);
  assert.ok(used > 0.86 && used <= 0.9, `it uses ${used} of the memory`);
});

test("a GPU that computes nothing does not pass the self-test", SLOW, async () => {
  const server = await startServer(
    await model(),
    ["--device", "cuda", "--paged-attention"],
    pretendRuntime(file("counts")),
  );
  await server.stop();
  assert.match(server.log(), /Running on Pretend H100\n.*paged attention is off.*its kernel gave no result/);
});
