// 0.1.0 converted a multimodal checkpoint without its vision tower. What it wrote must serve text as it is.

import assert from "node:assert/strict";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { convert, planConversion } from "../../models/convert/convert.ts";
import { plumbline, sandboxTest, tree } from "../support/sandbox.ts";
import { writeTinyVisionCheckpoint } from "../support/tiny-vision-checkpoint.ts";
import { chatOnce, place, restoreSnapshot } from "./snapshot.ts";
import { sha256 } from "./stage.ts";

/** Recorded from that release's `pull` of the checkpoint below. */
const RECORDED = {
  folder: "sees-576fb7ef5e3bf7a5",
  sha256: "5bd649e4e9b69468850423c6e4d56ae1cbaf8ccba5ecf9c3125dca51379c8b5e",
  fetched: ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors.index.json"],
  about: {
    ...{ format: 1, converter: 1, source: "acme/sees", revision: "1cb4e424a0268998fd61a8e0d93b34c4de2098a3" },
    ...{ overrides: {}, quantization: null, method: null, pools: false, bytes: 1_342_304 },
    notes: ["This is a multimodal checkpoint. Only its text model is served."],
  },
};

/** Publishes the checkpoint, and fills both caches as they were once its safetensors had been removed. */
async function restore(box) {
  const source = join(box.root, "sees");
  writeTinyVisionCheckpoint(source);
  assert.equal(restoreSnapshot(box, "acme/sees", source, RECORDED.fetched), RECORDED.about.revision);
  const model = join(box.converted, RECORDED.folder, "model.gguf");
  await place(model, () => convert(planConversion(source, {}), ["text.safetensors"], model, () => {}));
  assert.equal(sha256(readFileSync(model)), RECORDED.sha256);
  writeFileSync(join(dirname(model), "about.json"), JSON.stringify(RECORDED.about));
  return model;
}

sandboxTest("a model that has no tower yet serves text with no request to the hub, until pull adds it", async (box) => {
  const path = await restore(box);
  const before = { files: tree(box.converted), inode: statSync(path).ino };
  const server = await chatOnce("acme/sees");
  assert.match(server.log(), /serves text only.*`plumbline pull acme\/sees`/);
  assert.deepEqual([box.hub.requests, tree(box.converted)], [[], before.files]);

  assert.equal((await plumbline(["pull", "acme/sees"]).done).stdout, `${path}\n`);
  assert.deepEqual(box.hub.fetched(), ["vision.safetensors"]);
  assert.equal(statSync(path).ino, before.inode);
  assert.deepEqual(JSON.parse(readFileSync(join(dirname(path), "about.json"), "utf8")), RECORDED.about);

  await plumbline(["rm", "acme/sees", "--only", "safetensors"]).done;
  process.env.HF_HUB_OFFLINE = "1";
  assert.ok(existsSync((await box.resolve("acme/sees")).vision.path));
  assert.deepEqual(box.lines, []);
});
