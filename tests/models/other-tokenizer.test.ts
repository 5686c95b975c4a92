// `--tokenizer`: a checkpoint converted with the tokenizer of another folder or repository.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readGgufHeader } from "../../models/gguf/read.ts";
import { filesIn } from "../support/mock-hub.ts";
import { refuses, sandboxTest } from "../support/sandbox.ts";

const tokensOf = ({ path }) => readGgufHeader(path, () => true).metadata.get("tokenizer.ggml.tokens");

/** A folder with a checkpoint's tokenizer, in which one token may be respelled, and a template of its own. */
function tokenizerFrom(box, files, spelling = "<think>") {
  const folder = join(box.root, `tokenizer-${spelling.length}`);
  mkdirSync(folder);
  writeFileSync(join(folder, "tokenizer.json"), files["tokenizer.json"].toString().replace("<think>", spelling));
  writeFileSync(join(folder, "tokenizer_config.json"), files["tokenizer_config.json"]);
  writeFileSync(join(folder, "chat_template.jinja"), "theirs");
  return folder;
}

sandboxTest("another vocabulary is another conversion, and a copy of the model's own is not", async (box) => {
  const { folder, files } = box.checkpoint();
  const own = await box.resolve(folder);
  const bytes = readFileSync(own.path);
  assert.deepEqual(await box.resolve(folder, { tokenizer: { name: `${folder}/` } }), own);
  const copy = await box.resolve(folder, { tokenizer: { name: tokenizerFrom(box, files) } });
  assert.deepEqual(copy, { ...own, chatTemplate: "theirs" });

  const name = tokenizerFrom(box, files, "<ponder>");
  const other = await box.resolve(folder, { tokenizer: { name: join(name, "tokenizer.json") } });
  assert.deepEqual([tokensOf(other)[260], tokensOf(own)[260]], ["<ponder>", "<think>"]);
  assert.ok(readFileSync((await box.resolve(folder)).path).equals(bytes));

  rmSync(join(folder, "tokenizer.json"));
  assert.equal(tokensOf(await box.resolve(folder, { tokenizer: { name } }))[260], "<ponder>");
  await refuses(box.resolve(folder, { tokenizer: { name: box.root } }), /--tokenizer names .* no tokenizer\.json/);
  await refuses(box.resolve(folder, { tokenizer: { name: "./absent" } }), /--tokenizer names .* does not exist/);
});

sandboxTest("a repository gives its tokenizer without its weights, and then serves offline", async (box) => {
  const { folder, files } = box.checkpoint();
  box.hub.publish("org/base", { ...files, ...filesIn(tokenizerFrom(box, files, "<ponder>")) });
  const tokenizer = { name: "org/base" };
  const model = await box.resolve(folder, { tokenizer });
  assert.deepEqual([tokensOf(model)[260], model.chatTemplate], ["<ponder>", "theirs"]);
  assert.ok(!box.hub.requests.some(({ url }) => url.includes("safetensors")));
  box.hub.requests.length = 0;
  assert.deepEqual([await box.resolve(folder, { tokenizer }), box.hub.requests], [model, []]);
  assert.equal(tokensOf(await box.resolve("org/base", { tokenizer }))[260], "<ponder>");
  process.env.HF_HUB_OFFLINE = "1";
  await refuses(box.resolve(folder, { tokenizer: { name: "org/other" } }), /HF_HUB_OFFLINE/);
});

sandboxTest("a GGUF keeps its own tokenizer, with a warning and no download", async (box) => {
  const { path } = await box.resolve(box.checkpoint().folder);
  assert.equal((await box.resolve(path, { tokenizer: { name: "org/base" } })).path, path);
  assert.match(box.lines.at(-1), /--tokenizer has no effect on a GGUF/);
  assert.deepEqual(box.hub.requests, []);
});
