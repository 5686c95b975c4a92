// `plumbline pull --dry-run`, against what a real pull and a real start then do.

import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { formatBytes } from "../../../models/files/progress.ts";
import { readGgufHeader } from "../../../models/gguf/read.ts";
import { rehearseModel } from "../../../models/rehearse.ts";
import { hostGpu } from "../../support/host-gpu/build.ts";
import { filesIn } from "../../support/mock-hub.ts";
import { plumbline, refuses, sandboxTest, tree } from "../../support/sandbox.ts";
import { startServer } from "../../support/server.ts";
import { writeTinyGguf } from "../../support/tiny-checkpoint.ts";
import { FP8, GPTQ, writeTinyQuantized } from "../../support/tiny-quantized.ts";
import { writeTinyVisionCheckpoint } from "../../support/tiny-vision-checkpoint.ts";

async function dryRun(...words) {
  const { status, stdout, stderr } = await plumbline(["pull", "--dry-run", "--device", "cpu", ...words]).done;
  const rows = [...stdout.matchAll(/^ {2}(.{19})(.*)$/gm)].map(([, label, text]) => [label.trim(), text]);
  return { status, stdout, stderr, ...Object.fromEntries(rows) };
}

let rehearsals = 0;
function rehearse(box, name, more = {}) {
  const folder = join(box.root, `rehearsal-${rehearsals++}`);
  tree(folder);
  return rehearseModel(name, { log: (line) => box.lines.push(line), ...more }, folder);
}

/** The last byte that was asked for of any large file. */
function furthest({ requests }) {
  const ranges = requests.splice(0).filter(({ origin }) => origin === "storage");
  return Math.max(...ranges.map(({ range }) => Number(/-(\d+)$/.exec(range)?.[1] ?? Number.POSITIVE_INFINITY)));
}
const totalSize = (files) => Object.values(files).reduce((sum, { length }) => sum + length, 0);

sandboxTest("the sizes and notes of a checkpoint are a real pull's, from its header alone", async (box) => {
  for (const [name, quantization] of Object.entries({
    fp8: FP8,
    gptq: GPTQ,
    zeros: { ...GPTQ, sym: false },
    shuffled: { ...GPTQ, desc_act: true },
  })) {
    const files = filesIn(writeTinyQuantized(join(box.root, name), quantization));
    box.hub.publish(`org/${name}`, files);
    const stored = () => [tree(box.hubCache), tree(join(box.root, "cache"))];
    const before = stored();
    const { download, kept, passing } = await rehearse(box, `org/${name}`);
    assert.ok(furthest(box.hub) < 8 + Number(files["model.safetensors"].readBigUInt64LE()));
    assert.deepEqual(stored(), before);
    const notes = box.lines.splice(0);

    const { path } = await box.resolve(`org/${name}`);
    assert.deepEqual([download.bytes, kept.bytes, passing.bytes], [totalSize(files), statSync(path).size, 0]);
    assert.deepEqual(
      notes,
      box.lines.splice(0).filter((line) => !/^(Downloading|Converting)/.test(line)),
    );
    const again = await rehearse(box, `org/${name}`);
    assert.deepEqual([again.download.bytes, again.kept.bytes, again.weightBytes], [0, 0, kept.bytes]);
    box.lines.length = box.hub.requests.length = 0;
  }
});

sandboxTest(
  "--quantization counts the copy on the way, and a vision tower counts unless it is left out",
  async (box) => {
    const folder = join(box.root, "sees");
    writeTinyVisionCheckpoint(folder);
    box.hub.publish("org/sees", filesIn(folder));
    const [whole, text] = [await rehearse(box, "org/sees"), await rehearse(box, "org/sees", { textOnly: true })];
    assert.equal(whole.download.bytes - text.download.bytes, statSync(join(folder, "vision.safetensors")).size);
    const small = await rehearse(box, "org/sees", { quantization: "q4_k_m" });
    assert.equal(small.passing.bytes, text.kept.bytes);

    const { path, vision } = await box.resolve("org/sees", { quantization: "q4_k_m" });
    assert.equal(whole.kept.bytes - text.kept.bytes, statSync(vision.path).size);
    assert.ok(Math.abs(small.weightBytes / statSync(path).size - 1) < 0.03);

    box.hub.publish("org/sees-GGUF", {
      "m-Q4_K_M.gguf": readFileSync(path),
      "mmproj-F32.gguf": readFileSync(vision.path),
    });
    box.hub.requests.length = 0;
    const gguf = await rehearse(box, "org/sees-GGUF");
    assert.ok(furthest(box.hub) < 1 << 16);
    assert.deepEqual([gguf.download.bytes, gguf.kept.bytes], [statSync(path).size + statSync(vision.path).size, 0]);
    assert.deepEqual([gguf.tensors, !!gguf.model.vision], [readGgufHeader(path).tensors, true]);
    await refuses(rehearse(box, "org/sees-GGUF", { quantization: "q8_0" }), /already quantised/);
  },
);

sandboxTest("a server that ignores ranges gives the same answer", async (box) => {
  box.hub.publish("org/model", box.checkpoint().files);
  const { kept } = await rehearse(box, "org/model");
  box.hub.tamper = (_request, response, bytes) => !!response.end(bytes);
  assert.deepEqual((await rehearse(box, "org/model")).kept, kept);
});

sandboxTest("the report has the cache of the stated context, and works offline once the model is here", async (box) => {
  const files = filesIn(writeTinyQuantized(join(box.root, "gptq"), GPTQ));
  box.hub.publish("org/model", files);
  const megabytes = (report) => Number.parseFloat(report["Cache and buffers"]);
  const long = await dryRun("org/model");
  assert.equal(long.status, 0, long.stderr);
  assert.match(long.Supported, /^yes: qwen3 in .*Q4_0.*generates text/);
  assert.equal(long.Download, formatBytes(totalSize(files)));
  assert.match(long["Cache and buffers"], /MB, for a context of 8192 tokens/);
  assert.match(`${long["Fits on disk"]}\n${long["Fits in memory"]}`, /^yes: .*\nyes: /);

  process.env.HF_HUB_OFFLINE = "1";
  await refuses(rehearse(box, "org/model"), /HF_HUB_OFFLINE/);
  delete process.env.HF_HUB_OFFLINE;
  await box.resolve("org/model");
  process.env.HF_HUB_OFFLINE = "1";
  const short = await dryRun("org/model", "--max-model-len", "2048");
  assert.deepEqual([short.Download, short["Converted copy"], short.Weights], ["none", "none", long["Converted copy"]]);
  // 4 layers of 2 heads of 64 keys and as many values, in F16. The mask and the cells' records grow too.
  const cache = ((8192 - 2048) * 4 * 2 * 64 * 2 * 2) / 1e6;
  assert.ok(megabytes(long) - megabytes(short) >= cache && megabytes(long) - megabytes(short) < 2.5 * cache);
});

sandboxTest("a model that is supported but too large says so, and what would fit", async (box) => {
  const config = { max_position_embeddings: 2 ** 30 };
  box.hub.publish("org/huge", box.checkpoint("qwen3", { config }).files, { sizes: { "model.safetensors": 4e12 } });
  const report = await dryRun("org/huge");
  assert.equal(report.status, 0, report.stderr);
  assert.match(report["Fits on disk"], /^no: 4 TB of the /);
  assert.match(report["Fits in memory"], /^no: .* TB of the .* available\. A context of \d+ tokens fits/);
});

sandboxTest("the exit status tells a model that is not supported from one that was not found", async (box) => {
  const gguf = readFileSync(await writeTinyGguf(join(box.root, "gguf"), "qwen3"));
  gguf.write("nopes", gguf.indexOf("qwen3"));
  box.hub.publish("org/new-GGUF", { "new.gguf": gguf });
  const bitsandbytes = box.checkpoint("qwen3", { config: { quantization_config: { quant_method: "bitsandbytes" } } });
  const { status, stdout } = await dryRun("org/new-GGUF", bitsandbytes.folder);
  assert.equal(status, 2);
  assert.match(stdout, /Supported +no: the engine cannot load it .*'nopes'/);
  assert.match(stdout, /Supported +no: it is quantised with bitsandbytes\n +What to do +Serve /);
  const absent = await dryRun("org/absent");
  assert.deepEqual([absent.status, absent.stdout], [1, ""]);
});

sandboxTest("with a GPU, it fits just when a real start keeps the whole model there", async (box) => {
  const path = await writeTinyGguf(join(box.root, "gguf"), "qwen3");
  const flags = ["--device", "cuda", "--max-model-len", "8192", "--gpu-memory-utilization", "1"];
  const onGpu = async (bytes) => {
    const variables = Object.entries(hostGpu(bytes)).map((pair) => pair.join("="));
    return (await plumbline(["pull", "--dry-run", path, ...flags], ["env", ...variables]).done).stdout;
  };
  const needed = 1e6 * Number(/Fits on the GPU +yes: (\d+) MB/.exec(await onGpu(2 ** 31))[1]);
  assert.match(await onGpu(needed - 2e6), /Fits on the GPU +no: /);
  for (const spare of [2e6, -2e6]) {
    const server = await startServer(path, flags, hostGpu(needed + spare));
    await server.stop();
    assert.equal(/stay on the CPU/.test(server.log()), spare < 0, server.log());
  }
});
