// 0.1.0 converted a multimodal checkpoint without its vision tower. What it wrote must serve text as it is.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { convert, planConversion } from "../../models/convert/convert.ts";
import { filesIn } from "../support/mock-hub.ts";
import { plumbline, sandboxTest, tree } from "../support/sandbox.ts";
import { startServer } from "../support/server.ts";
import { writeTinyVisionCheckpoint } from "../support/tiny-vision-checkpoint.ts";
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
async function restore({ root, hub, hubCache, converted }) {
  const source = join(root, "sees");
  writeTinyVisionCheckpoint(source);
  // The commit depends on the files' order, and a folder's listing has none.
  const files = Object.entries(filesIn(source)).sort(([a], [b]) => (a < b ? -1 : 1));
  const commit = hub.publish("acme/sees", Object.fromEntries(files));
  assert.equal(commit, RECORDED.about.revision);
  const place = (path, make) => {
    mkdirSync(dirname(path), { recursive: true });
    return make(path);
  };
  const repository = join(hubCache, "models--acme--sees");
  place(join(repository, "refs/main"), (path) => writeFileSync(path, commit));
  for (const file of RECORDED.fetched) {
    const bytes = readFileSync(join(source, file));
    const blob = createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
    place(join(repository, "blobs", blob), (path) => writeFileSync(path, bytes));
    place(join(repository, "snapshots", commit, file), (path) => symlinkSync(`../../blobs/${blob}`, path));
    place(join(root, "cache/downloads/models--acme--sees", blob), (path) => writeFileSync(path, hubCache));
  }
  const model = join(converted, RECORDED.folder, "model.gguf");
  await place(model, () => convert(planConversion(source, {}), ["text.safetensors"], model, () => {}));
  assert.equal(sha256(readFileSync(model)), RECORDED.sha256);
  writeFileSync(join(dirname(model), "about.json"), JSON.stringify(RECORDED.about));
  return model;
}

sandboxTest("a model that has no tower yet serves text with no request to the hub, until pull adds it", async (box) => {
  const path = await restore(box);
  const before = { files: tree(box.converted), inode: statSync(path).ino };
  const server = await startServer("acme/sees");
  try {
    const body = JSON.stringify({ messages: [{ role: "user", content: "Hello" }], max_tokens: 2 });
    const headers = { "content-type": "application/json" };
    assert.equal((await server.fetch("/v1/chat/completions", { method: "POST", headers, body })).status, 200);
  } finally {
    await server.stop();
  }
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
