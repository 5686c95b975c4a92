// Resolving, converting and quantising local models.

import assert from "node:assert/strict";
import {
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { Template } from "@huggingface/jinja";
import { readGgufHeader } from "../../models/gguf/read.ts";
import { ggufBytes } from "../support/gguf-bytes.ts";
import { refuses, sandboxTest, tree } from "../support/sandbox.ts";
import { TINY_ARCHITECTURES, tinyTokenizer } from "../support/tiny-checkpoint.ts";
import { writeSafetensors } from "../support/write-safetensors.ts";

const writeJson = (folder, file, json) => writeFileSync(join(folder, file), JSON.stringify(json));
const metadataOf = ({ path }) => readGgufHeader(path, () => true).metadata;

sandboxTest("a folder converts once, however its path is typed, and again when it changes", async (box) => {
  const { folder, files } = box.checkpoint();
  const first = await box.resolve(folder);
  box.lines.length = 0;
  for (const name of [`${folder}/`, relative(process.cwd(), folder), `~/${relative(homedir(), folder)}`]) {
    assert.equal((await box.resolve(name)).path, first.path);
  }
  assert.deepEqual(box.lines, []);

  writeFileSync(join(folder, "config.json"), `\ufeff${files["config.json"].toString().replace("8192", "4096")}\r\n`);
  assert.equal(metadataOf(await box.resolve(folder)).get("qwen3.context_length"), 4096);
  assert.ok(!existsSync(first.path), "the outdated copy is removed");
});

sandboxTest("a damaged or outdated conversion is not trusted", async (box) => {
  const { folder } = box.checkpoint();
  const { path } = await box.resolve(folder);
  const whole = readFileSync(path);
  const about = JSON.parse(readFileSync(join(dirname(path), "about.json"), "utf8"));
  const older = join(box.converted, "older-0123456789abcdef");
  mkdirSync(older);
  writeJson(older, "about.json", { ...about, converter: about.converter - 1 });
  truncateSync(path, 1000);
  assert.ok(readFileSync((await box.resolve(folder)).path).equals(whole));
  assert.ok(!existsSync(older));
});

sandboxTest("generation config and chat templates are read at each start", async (box) => {
  const { folder } = box.checkpoint();
  const named = (name) => ({ name, template: `${name}\n` });
  writeJson(folder, "tokenizer_config.json", { eos_token: { content: "<|im_end|>" } });
  const { path, chatTemplate } = await box.resolve(folder);
  assert.equal(chatTemplate, undefined);

  writeJson(folder, "chat_template.json", { chat_template: ["rag", "tool_use", "default"].map(named) });
  const template = new Template((await box.resolve(folder)).chatTemplate);
  assert.deepEqual([template.render({}), template.render({ tools: [1] })], ["default", "tool_use"]);

  writeFileSync(join(folder, "chat_template.jinja"), "\ufeffone\r\ntwo");
  writeJson(folder, "generation_config.json", { temperature: 0.6, top_k: -1, top_p: null, eos_token_id: [259, 257] });
  const model = { path, samplingDefaults: { temperature: 0.6 }, endTokens: [259, 257], chatTemplate: "one\ntwo" };
  assert.deepEqual(await box.resolve(folder), model);
  writeJson(folder, "generation_config.json", { temperature: "hot" });
  await refuses(box.resolve(folder), /temperature in .*generation_config\.json is "hot", and must be a number/);
});

sandboxTest("overrides take either spelling of YaRN, extend the context, and warn of idle keys", async (box) => {
  const { folder } = box.checkpoint("qwen3", { config: { rope_theta: 1e6, rope_scaling: null } });
  const yarn = { factor: 4, original_max_position_embeddings: 8192 };
  const spellings = [
    { rope_scaling: { type: "yarn", ...yarn } },
    { rope_parameters: { rope_type: "yarn", ...yarn } },
    { text_config: { rope_parameters: { rope_type: "yarn", ...yarn } } },
  ];
  for (const hfOverrides of spellings) {
    const metadata = metadataOf(await box.resolve(folder, { hfOverrides }));
    const keys = ["rope.scaling.type", "rope.freq_base", "context_length"];
    assert.deepEqual(
      keys.map((key) => metadata.get(`qwen3.${key}`)),
      ["yarn", 1e6, 32_768],
    );
  }
  assert.ok(!box.lines.join().includes("no effect"));
  await box.resolve(folder, { hfOverrides: JSON.parse('{"__proto__": {"head_dim": 1}, "num_hidden_layers": 2}') });
  assert.equal(box.lines.at(-1), "--hf-overrides: __proto__ has no effect on this model.");
  await refuses(box.resolve(folder, { hfOverrides: { head_dim: "x" } }), /head_dim in .* or --hf-overrides is "x"/);
});

sandboxTest("the vocabulary is fitted to the embeddings, with each token's type", async (box) => {
  const { folder } = box.checkpoint();
  writeJson(folder, "tokenizer.json", { ...tinyTokenizer(), normalizer: { type: "NFC" } });
  const added = { 264: { content: "<audio>", special: true }, 265: { content: "a" }, 288: { content: "<beyond>" } };
  writeJson(folder, "tokenizer_config.json", { eos_token: "<|im_end|>", added_tokens_decoder: added });
  const metadata = metadataOf(await box.resolve(folder));
  const [tokens, types] = ["tokens", "token_type"].map((key) => metadata.get(`tokenizer.ggml.${key}`));
  assert.equal(new Set(tokens).size, 288);
  const described = [97, 259, 260, 264, 265].map((id) => `${tokens[id]} ${types[id]}`);
  assert.deepEqual(described, ["a 1", "<|im_end|> 3", "<think> 4", "<audio> 3", "[PAD265] 5"]);
  assert.equal(metadata.get("plumbline.tokenizer.normalizer"), "NFC");
  assert.equal(metadata.get("tokenizer.ggml.eos_token_id"), 259);
});

sandboxTest("a wrapper with no processor serves its text model, and says so at every start", async (box) => {
  const { folder, tensors, files } = box.checkpoint("qwen3.6");
  const plain = readFileSync((await box.resolve(folder)).path);
  const { architectures: _, ...text_config } = JSON.parse(files["config.json"]);
  writeJson(folder, "config.json", {
    architectures: ["Qwen3_5ForConditionalGeneration"],
    text_config,
    vision_config: {},
  });
  const renamed = Object.entries(tensors).map(([name, each]) => [
    name.replace("model.", "model.language_model."),
    each,
  ]);
  const others = { "model.visual.x": tensors["lm_head.weight"], "mtp.fc.weight": tensors["lm_head.weight"] };
  writeSafetensors(join(folder, "model.safetensors"), { ...Object.fromEntries(renamed), ...others });
  for (const _start of [1, 2]) {
    box.lines.length = 0;
    assert.ok(readFileSync((await box.resolve(folder)).path).equals(plain));
    assert.match(box.lines.at(-1), /serves text only.* no preprocessor_config\.json/);
  }
});

sandboxTest("a tied head is stored once, unless it is not really tied", async (box) => {
  const { folder, tensors } = box.checkpoint("qwen3", { config: { tie_word_embeddings: true } });
  const hasHead = async () =>
    readGgufHeader((await box.resolve(folder)).path).tensors.some(({ name }) => name === "output.weight");
  assert.ok(await hasHead());
  rmSync(box.converted, { recursive: true });
  writeSafetensors(join(folder, "model.safetensors"), {
    ...tensors,
    "lm_head.weight": tensors["model.embed_tokens.weight"],
  });
  assert.ok(!(await hasHead()));
});

sandboxTest("a broken checkpoint names its fault and leaves nothing behind", async (box) => {
  const { folder, tensors, files } = box.checkpoint();
  const weights = join(folder, "model.safetensors");
  const { "model.layers.1.mlp.up_proj.weight": up, ...short } = tensors;
  const index = { weight_map: { "lm_head.weight": "model-00001-of-00002.safetensors" } };
  const cases = [
    [() => writeFileSync(weights, files["model.safetensors"].subarray(0, -10)), /model\.safetensors is truncated/],
    [() => truncateSync(weights, 100), /is truncated/],
    [() => truncateSync(weights, 0), /is truncated/],
    [() => writeFileSync(weights, "version https://git-lfs.github.com/spec/v1\n"), /git lfs pull/],
    [() => writeFileSync(weights, "<!DOCTYPE html><html></html>"), /not a safetensors file/],
    [() => writeSafetensors(weights, short), /no tensor layers\.1\.mlp\.up_proj\.weight/],
    [() => writeSafetensors(weights, { ...tensors, "model.layers.0.extra.weight": up }), /layers\.0\.extra\.weight/],
    [
      () => writeSafetensors(weights, { ...tensors, "lm_head.weight": { ...up, dtype: "I32" } }),
      /is I32 .* with no scales/,
    ],
    [() => writeSafetensors(weights, { ...tensors, "model.embed_tokens.weight": up }), /embeddings are \[128,64\]/],
    [() => rmSync(weights), /neither model\.safetensors/],
    [() => writeJson(folder, "model.safetensors.index.json", index), /00001-of-00002\.safetensors is missing/],
    [() => writeFileSync(join(folder, "config.json"), "{"), /config\.json is not valid JSON/],
    [() => rmSync(join(folder, "config.json")), /has no config\.json/],
  ];
  for (const [damage, cause] of cases) {
    damage();
    await refuses(box.resolve(folder), cause);
    assert.deepEqual(tree(box.converted), []);
  }
});

sandboxTest("a name that is no model says what would be", async (box) => {
  const { folder } = box.checkpoint();
  await refuses(box.resolve("./no/such/folder"), /no\/such\/folder does not exist/);
  await refuses(box.resolve("absent.gguf"), /absent\.gguf does not exist/);
  await refuses(box.resolve(join(folder, "model.safetensors")), /Name the checkpoint's folder/);
  await refuses(box.resolve(`${folder}:Q8_0`), /no GGUF files/, /--quantization/);
  for (const name of ["", "a/b/c", "two words", "org/../x", "a--b/c"]) await refuses(box.resolve(name), /OWNER\/MODEL/);
  process.env.PLUMBLINE_CACHE = join(folder, "config.json");
  await refuses(box.resolve(folder), /Cannot use a file/, /PLUMBLINE_CACHE/);
  assert.deepEqual(box.hub.requests, []);
});

sandboxTest("a GGUF is served in place, whole or split, and must be complete", async (box) => {
  const sampling = { "general.sampling.temp": { f32: 0.6 }, "general.sampling.top_k": { i32: 20 } };
  const bytes = await ggufBytes(box.root, "template", sampling);
  const folder = join(box.root, "ggufs");
  const [first, second] = [1, 2].map((part) => join(folder, `m-Q8_0-0000${part}-of-00002.gguf`));
  mkdirSync(folder);
  writeFileSync(first, bytes);
  await refuses(box.resolve(first), /00002-of-00002\.gguf is missing/);
  writeFileSync(second, bytes.subarray(0, -64));
  await refuses(box.resolve(first), /00002-of-00002\.gguf is truncated/);
  rmSync(second);
  symlinkSync(basename(first), second);
  const model = {
    path: first,
    samplingDefaults: { temperature: 0.6, topK: 20 },
    endTokens: [],
    chatTemplate: "template",
  };
  for (const name of [first, second, folder, `${folder}:q8_0`]) assert.deepEqual(await box.resolve(name), model);

  await box.resolve(first, { hfOverrides: { a: 1 }, revision: "v1", quantization: "fp8" });
  assert.equal(box.lines.filter((line) => line.includes("no effect")).length, 3);
});

sandboxTest("--quantization makes one smaller copy, of a checkpoint or of a GGUF", async (box) => {
  for (const architecture of TINY_ARCHITECTURES) {
    const { folder } = box.checkpoint(architecture);
    const small = await box.resolve(folder, { quantization: "Q8_0" });
    assert.deepEqual(tree(dirname(small.path)), ["about.json", "model.gguf"]);
    const full = await box.resolve(folder);
    assert.ok(statSync(small.path).size < statSync(full.path).size / 3);
    assert.ok(
      readFileSync((await box.resolve(full.path, { quantization: "q8_0" })).path).equals(readFileSync(small.path)),
    );
    const named = join(folder, "m-Q8_0.gguf");
    symlinkSync(small.path, named);
    assert.equal((await box.resolve(named, { quantization: "q8_0" })).path, named);
    await refuses(box.resolve(small.path, { quantization: "q4_0" }), /already quantised \(Q8_0\)/);
  }
});
