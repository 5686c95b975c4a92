// How a checkpoint's pooling is converted, and read back from a GGUF.

import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { withDeclared } from "../../../models/checkpoint/modules.ts";
import { convert, planConversion } from "../../../models/convert/convert.ts";
import { describeGguf } from "../../../models/gguf/describe.ts";
import { readPooling } from "../../../models/gguf/pooling.ts";
import { cachedSource } from "../../../models/hub/cached-source.ts";
import { scratchFolder } from "../../support/pooling.ts";
import { declarePooling, writeJson, writeTinyBert } from "../../support/tiny-pooling-models.ts";

const root = scratchFolder();
after(() => rmSync(root, { recursive: true, force: true }));
let count = 0;
const bert = (options) => writeTinyBert(join(root, `${count++}`), options);

async function poolingOf(folder) {
  const path = join(folder, "model.gguf");
  await convert(planConversion(folder, {}), ["model.safetensors"], path, () => {});
  const { mode, activates, usualLength } = describeGguf(path).model.pooling;
  return [mode, activates, usualLength];
}

test("a converted file keeps the pooling that its checkpoint declares", async () => {
  const folder = bert();
  assert.deepEqual(await poolingOf(folder), ["mean", true, undefined]);
  declarePooling(folder, { pooling_mode: "cls", include_prompt: true }, []);
  writeJson(folder, "sentence_bert_config.json", { max_seq_length: 128 });
  assert.deepEqual(await poolingOf(folder), ["cls", false, 128]);
  const config = { sbert_ce_default_activation_function: "torch.nn.modules.linear.Identity" };
  assert.deepEqual(await poolingOf(bert({ scores: true, config })), ["rank", false, undefined]);
});

test("what the engine would compute differently is refused", () => {
  const refuses = (folder, pattern) => assert.throws(() => planConversion(folder, {}), pattern);
  const folder = bert();
  declarePooling(folder, { pooling_mode_max_tokens: true });
  refuses(folder, /pools by max_tokens/);
  declarePooling(folder, { pooling_mode_cls_token: true, pooling_mode_mean_tokens: true });
  refuses(folder, /pools by cls_token and mean_tokens/);
  declarePooling(folder, { pooling_mode: "mean" }, ["Dense"]);
  refuses(folder, /Dense module/);
  refuses(bert({ config: { hidden_act: "relu" } }), /hidden_act/);
  for (const name of ["MPNetForMaskedLM", "BartForSequenceClassification", "DebertaV2Model", "T5EncoderModel"]) {
    refuses(bert({ config: { architectures: [name] } }), /even as a GGUF.* serve /);
  }
});

test("a checkpoint with only vocab.txt has the tokenizer that tokenizer.json would give", () => {
  const folder = bert();
  const whole = planConversion(folder, {}).metadata;
  const pieces = Object.keys(JSON.parse(readFileSync(join(folder, "tokenizer.json"), "utf8")).model.vocab);
  rmSync(join(folder, "tokenizer.json"));
  for (const [mark, newline] of [
    ["", "\n"],
    ["\ufeff", "\r\n"],
  ]) {
    writeFileSync(join(folder, "vocab.txt"), mark + pieces.join(newline) + newline);
    assert.deepEqual(planConversion(folder, {}).metadata, whole);
  }
});

test("a classifier's labels and activation are chosen as in vLLM", async () => {
  const classesOf = async (config) => {
    const folder = bert({ scores: true, config });
    await poolingOf(folder);
    const { labels, squash } = withDeclared(describeGguf(join(folder, "model.gguf")).model.pooling, folder, {}).classes;
    return [`${labels}`, squash];
  };
  const [one, two] = [{ id2label: { 0: "fit" } }, { id2label: { 0: "no", 1: "yes" } }];
  assert.deepEqual(await classesOf(one), ["fit", "sigmoid"]);
  assert.deepEqual(await classesOf({ ...one, problem_type: "regression" }), ["fit", "none"]);
  assert.deepEqual(await classesOf(two), ["no,yes", "softmax"]);
  assert.deepEqual(await classesOf({ ...two, problem_type: "multi_label_classification" }), ["no,yes", "sigmoid"]);
});

test("a snapshot that Transformers fetched without its pooling files is not taken as complete", () => {
  const folder = bert();
  writeJson(folder, "tokenizer_config.json", {});
  const found = () => cachedSource({ repository: "a/b", commit: "c", folder }, undefined, () => false)?.kind;
  assert.equal(found(), "checkpoint");
  rmSync(join(folder, "modules.json"));
  assert.equal(found(), undefined);
  assert.match(planConversion(folder, {}).notes.join(), /declares no pooling/);
});

test("llama.cpp's files are read by their own keys", () => {
  const read = (architecture, keys, shapes = {}) =>
    readPooling("m.gguf", {
      metadata: new Map(Object.entries({ "general.architecture": architecture, ...keys })),
      tensors: Object.entries(shapes).map(([name, shape]) => ({ name, shape })),
    });
  assert.equal(read("qwen3", {}), undefined);
  const closed = { "tokenizer.ggml.add_eos_token": true, "tokenizer.ggml.eos_token_id": 9 };
  const { mode, streams, closer, activates } = read("qwen3", { "qwen3.pooling_type": 3, ...closed });
  assert.deepEqual([mode, streams, closer, activates], ["last", true, 9, true]);
  const encoder = { "bert.attention.causal": false, "tokenizer.ggml.model": "bert" };
  const head = { "cls.output.weight": [64] };
  assert.deepEqual(read("bert", encoder, { ...head, "cls.weight": [64, 64] }).separator, [102]);
  assert.throws(() => read("bert", encoder, head), /without BERT's pooler/);

  const steps = ({ head }) => head.map(({ operation, tensor }) => tensor ?? operation).join();
  const both = { ...head, "cls.weight": [64, 64] };
  assert.equal(steps(read("bert", encoder, both)), "cls,relu,cls.output");
  const pair = { ...closed, "tokenizer.ggml.seperator_token_id": 9 };
  const xlmr = read(
    "bert",
    { ...encoder, ...pair, "tokenizer.ggml.model": "t5" },
    { ...both, "token_types.weight": [64] },
  );
  assert.deepEqual([steps(xlmr), xlmr.separator, xlmr.segments], ["cls,tanh,cls.output", [9, 9], false]);
  const modern = read(
    "modern-bert",
    { "modern-bert.attention.causal": false, ...pair },
    { ...both, "cls.norm.weight": [64] },
  );
  assert.deepEqual([steps(modern), modern.reads, modern.separator], ["cls,gelu,cls.norm,cls.output", "mean", [9]]);
});
