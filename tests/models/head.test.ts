// Which conversion is made and served, when an MTP head is or is not asked for.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describeGguf } from "../../models/gguf/describe.ts";
import { headFor, writeHeadedCheckpoint, writeHeadedGguf } from "../support/headed-checkpoint.ts";
import { filesIn } from "../support/mock-hub.ts";
import { plumbline, sandboxTest, tree } from "../support/sandbox.ts";
import { writeSafetensors } from "../support/write-safetensors.ts";

const withHead = { withHead: true };
const hasHead = ({ path }) => describeGguf(path).tensors.some(({ name }) => name === "blk.4.nextn.eh_proj.weight");
const warnings = ({ lines }) => lines.filter((line) => line.startsWith("Warning")).join("\n");

/** Publishes org/tiny, with its head in a shard of its own. */
function publish(box, change = (head) => head) {
  const { folder, tensors } = box.checkpoint("qwen3.6");
  const shards = { "trunk.safetensors": tensors, "mtp.safetensors": change(headFor(tensors)) };
  rmSync(join(folder, "model.safetensors"));
  for (const [name, each] of Object.entries(shards)) writeSafetensors(join(folder, name), each);
  const listed = Object.entries(shards).flatMap(([name, each]) => Object.keys(each).map((tensor) => [tensor, name]));
  const index = JSON.stringify({ weight_map: Object.fromEntries(listed) });
  return box.hub.publish("org/tiny", { ...filesIn(folder), "model.safetensors.index.json": index });
}

function removeSafetensors(box) {
  for (const path of tree(box.hubCache).filter((each) => /(\.safetensors|[0-9a-f]{64})$/.test(each))) {
    rmSync(join(box.hubCache, path));
  }
  box.hub.requests.length = 0;
}

sandboxTest("a head is another conversion, for which only its shard is fetched, from the same commit", async (box) => {
  publish(box);
  const usual = await box.resolve("org/tiny");
  const bytes = readFileSync(usual.path);
  box.hub.publish("org/tiny", box.checkpoint("qwen3.6", { seed: 2 }).files);
  const headed = await box.resolve("org/tiny", withHead);
  assert.deepEqual(box.hub.fetched(), ["trunk.safetensors", "mtp.safetensors"]);
  assert.deepEqual([hasHead(usual), hasHead(headed), warnings(box)], [false, true, ""]);
  assert.ok(readFileSync((await box.resolve("org/tiny")).path).equals(bytes));
  const { stdout } = await plumbline(["list"]).done;
  assert.equal(stdout.match(/\(\w{7}\)/g).length, 1);
  assert.equal(stdout.match(/\(\w{7} mtp\)/g).length, 1);
});

sandboxTest("a conversion with a head serves without it, and is quantised with it, with no weights", async (box) => {
  publish(box);
  const headed = await box.resolve("org/tiny", withHead);
  removeSafetensors(box);
  assert.deepEqual([await box.resolve("org/tiny"), await box.resolve("org/tiny", withHead)], [headed, headed]);
  assert.deepEqual(box.hub.requests, []);
  const small = await box.resolve("org/tiny", { ...withHead, quantization: "q8_0" });
  assert.deepEqual([hasHead(small), describeGguf(small.path).packedType, box.hub.fetched()], [true, "Q8_0", []]);
});

sandboxTest("a conversion without a head, whose safetensors are gone, serves with a warning", async (box) => {
  publish(box);
  const usual = await box.resolve("org/tiny");
  removeSafetensors(box);
  assert.deepEqual(await box.resolve("org/tiny", withHead), usual);
  assert.match(warnings(box), /served without an MTP head.*safetensors have been removed.*plumbline rm org\/tiny/);
  assert.deepEqual(box.hub.requests, []);
});

sandboxTest("a head that is out of reach or incomplete is a warning", async (box) => {
  publish(box, ({ "mtp.norm.weight": _, ...rest }) => rest);
  const usual = await box.resolve("org/tiny");
  process.env.HF_HUB_OFFLINE = "1";
  assert.deepEqual(await box.resolve("org/tiny", withHead), usual);
  assert.match(warnings(box), /without an MTP head.*mtp\.safetensors is missing/);
  delete process.env.HF_HUB_OFFLINE;
  assert.deepEqual(await box.resolve("org/tiny", withHead), usual);
  assert.match(warnings(box), /without an MTP head.*no tensor mtp\.norm\.weight/);
});

sandboxTest("only the weights tell whether there is a head, and a GGUF is served as it is", async (box) => {
  const folder = writeHeadedCheckpoint(join(box.root, "headed"), "qwen3.6");
  box.hub.publish("org/single", filesIn(folder));
  assert.ok(hasHead(await box.resolve("org/single", withHead)));
  for (const architecture of ["qwen3.6", "qwen3"]) {
    const tuned = box.checkpoint(architecture, { config: { mtp_num_hidden_layers: 1 } }).folder;
    assert.deepEqual(await box.resolve(tuned, withHead), await box.resolve(tuned));
  }
  const gguf = await writeHeadedGguf(folder);
  assert.equal((await box.resolve(gguf, withHead)).path, gguf);
  assert.equal(warnings(box), "");
});
