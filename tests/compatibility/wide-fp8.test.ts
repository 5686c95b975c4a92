// 0.1.0 widened FP8 to BF16. Such a copy must serve as it is, and must never be replaced unasked.

import assert from "node:assert/strict";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { convert, planConversion } from "../../models/convert/convert.ts";
import { readGgufHeader } from "../../models/gguf/read.ts";
import { plumbline, sandboxTest, tree } from "../support/sandbox.ts";
import { FP8, writeTinyQuantized } from "../support/tiny-quantized.ts";
import { chatOnce, place, restoreSnapshot } from "./snapshot.ts";
import { sha256 } from "./stage.ts";

/** Recorded from that release's `pull` of the checkpoint below. */
const RECORDED = {
  folder: "fp8-6292eeebd7e9d4a6",
  sha256: "fa1fbf4f564acfc419d0b16affa06a2037304f3681c0c15b37ab8df89a3f5772",
  about: {
    ...{ format: 1, converter: 1, source: "acme/fp8", revision: "78ef9526bb49ee0b2e24c99ee4a10e404384b30c" },
    ...{ overrides: {}, quantization: null, notes: [], method: "fp8", pools: false, bytes: 749_696 },
  },
};

async function restore(box) {
  const source = writeTinyQuantized(join(box.root, "fp8"), FP8);
  restoreSnapshot(box, "acme/fp8", source, ["config.json", "tokenizer.json", "tokenizer_config.json"]);
  const model = join(box.converted, RECORDED.folder, "model.gguf");
  const plan = planConversion(source, {});
  await place(model, () => convert(plan, ["model.safetensors"], model, () => {}, { widensFp8: true }));
  assert.equal(sha256(readFileSync(model)), RECORDED.sha256);
  writeFileSync(join(dirname(model), "about.json"), JSON.stringify(RECORDED.about));
  return model;
}

sandboxTest("an FP8 model that 0.1.0 converted serves with no safetensors and no request to the hub", async (box) => {
  const path = await restore(box);
  const before = { files: tree(box.converted), inode: statSync(path).ino };
  await chatOnce("acme/fp8");
  assert.deepEqual(box.hub.requests, []);
  assert.equal((await plumbline(["pull", "acme/fp8"]).done).stdout, `${path}\n`);
  assert.deepEqual([box.hub.fetched(), tree(box.converted), statSync(path).ino], [[], before.files, before.inode]);
});

sandboxTest("the log says how to halve it, and both ways work", async (box) => {
  const path = await restore(box);
  const types = (model) => new Set(readGgufHeader(model.path).tensors.map(({ type }) => type));
  assert.equal((await box.resolve("acme/fp8", { quantization: "bf16" })).path, path);
  assert.deepEqual(box.lines, []);
  assert.equal((await box.resolve("acme/fp8")).path, path);
  assert.match(box.lines[0], /`plumbline rm acme\/fp8 --only converted` and start again, or pass --quantization q8_0/);

  assert.ok(!types(await box.resolve("acme/fp8", { quantization: "q8_0" })).has("BF16"));
  assert.deepEqual([box.hub.fetched(), sha256(readFileSync(path))], [[], RECORDED.sha256]);
  await plumbline(["rm", "acme/fp8", "--only", "converted"]).done;
  assert.ok(!types(await box.resolve("acme/fp8")).has("BF16"));
});
