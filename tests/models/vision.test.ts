// Finding, fetching, converting and storing a checkpoint's vision tower. tests/oracle checks what it computes.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Template } from "@huggingface/jinja";
import { planConversion } from "../../models/convert/convert.ts";
import { formatBytes } from "../../models/files/progress.ts";
import { readGgufHeader } from "../../models/gguf/read.ts";
import { filesIn } from "../support/mock-hub.ts";
import { plumbline, refuses, sandboxTest, tree } from "../support/sandbox.ts";
import { PREPROCESSOR, writeTinyVisionCheckpoint } from "../support/tiny-vision-checkpoint.ts";
import { writeSafetensors } from "../support/write-safetensors.ts";

const writeJson = (folder, file, json) => writeFileSync(join(folder, file), JSON.stringify(json));
const scaling = ({ vision }) => {
  const { metadata } = readGgufHeader(vision.path, () => true);
  return ["mean", "std"].flatMap((key) => metadata.get(`clip.vision.image_${key}`).map((each) => +each.toPrecision(5)));
};

function seeing(box, name = "sees", vision = {}) {
  const folder = join(box.root, name);
  return { folder, tensors: writeTinyVisionCheckpoint(folder, vision), files: filesIn(folder) };
}

sandboxTest("a tower is converted once, beside its model, and serves with the weights gone", async (box) => {
  box.hub.publish("org/sees", seeing(box).files);
  const model = await box.resolve("org/sees");
  assert.deepEqual(model.vision, {
    path: join(dirname(model.path), "mmproj.gguf"),
    processor: "gemma3",
    settings: { image_mean: [0.5, 0.4, 0.3], image_std: 0.25, size: { height: 16, width: 16 }, image_seq_length: 4 },
    bidirectional: true,
  });
  const size = formatBytes(statSync(model.path).size + statSync(model.vision.path).size);
  assert.ok((await plumbline(["list"]).done).stdout.includes(size));
  await plumbline(["rm", "org/sees", "--only", "safetensors"]).done;
  box.lines.length = box.hub.requests.length = 0;
  assert.deepEqual(await box.resolve("org/sees"), model);
  assert.deepEqual((await box.resolve(model.path)).vision, model.vision);
  assert.deepEqual([box.lines, box.hub.requests], [[], []]);

  const small = await box.resolve("org/sees", { quantization: "q8_0" });
  assert.ok(readFileSync(small.vision.path).equals(readFileSync(model.vision.path)));
  assert.deepEqual(box.hub.fetched(), []);
  await plumbline(["rm", "org/sees"]).done;
  assert.deepEqual(tree(box.converted), []);
});

sandboxTest("textOnly fetches and converts no tower, and a later start downloads nothing either", async (box) => {
  box.hub.publish("org/sees", seeing(box).files);
  const { stdout } = await plumbline(["pull", "org/sees", "--language-model-only"]).done;
  assert.deepEqual(tree(dirname(stdout)), ["about.json", "model.gguf"]);
  assert.equal((await box.resolve("org/sees")).vision, undefined);
  assert.match(box.lines.at(-1), /`plumbline pull org\/sees`/);
  assert.deepEqual(box.hub.fetched(), ["text.safetensors"]);

  assert.ok((await box.resolve("org/sees", { refresh: true })).vision);
  box.lines.length = 0;
  assert.equal((await box.resolve("org/sees", { textOnly: true })).vision, undefined);
  assert.deepEqual(box.lines, []);
});

sandboxTest("weights that another program cached get their processor's files from the hub", async (box) => {
  const { files } = seeing(box);
  const repository = join(box.hubCache, "models--org--sees");
  const commit = box.hub.publish("org/sees", files);
  for (const folder of ["refs", `snapshots/${commit}`]) mkdirSync(join(repository, folder), { recursive: true });
  writeFileSync(join(repository, "refs/main"), commit);
  for (const [name, bytes] of Object.entries(files)) {
    if (!name.includes("processor")) writeFileSync(join(repository, "snapshots", commit, name), bytes);
  }
  assert.deepEqual((await box.resolve("org/sees")).vision.settings.image_mean, PREPROCESSOR.image_mean);
  assert.deepEqual(box.hub.fetched(), []);
});

sandboxTest("the disk is checked for the tower's shards before any weights are fetched", async (box) => {
  box.hub.publish("org/sees", seeing(box).files, { sizes: { "vision.safetensors": 1e15 } });
  await refuses(box.resolve("org/sees"), /Not enough disk space/);
  assert.deepEqual(box.hub.fetched(), []);
  assert.ok(await box.resolve("org/sees", { textOnly: true }));
});

sandboxTest("a tower that is absent, damaged or out of date is made again, and the model is not", async (box) => {
  const { folder } = seeing(box);
  const { path } = await box.resolve(folder, { textOnly: true });
  const { ino } = statSync(path);
  const [first, second] = await Promise.all([box.resolve(folder), box.resolve(folder)]);
  assert.deepEqual(first, second);
  assert.equal(box.lines.filter((line) => line.startsWith("Converting the vision tower")).length, 1);
  assert.deepEqual(scaling(first), [0.5, 0.4, 0.3, 0.25, 0.25, 0.25]);
  const whole = readFileSync(first.vision.path);
  truncateSync(first.vision.path, whole.length - 100);
  assert.ok(readFileSync((await box.resolve(folder)).vision.path).equals(whole));

  for (const [settings, due] of [
    [{ do_normalize: false }, [0, 0, 0, 1, 1, 1]],
    [{ rescale_factor: 2 / 255 }, [0.25, 0.2, 0.15, 0.125, 0.125, 0.125]],
    [{ do_rescale: false, image_mean: 51, image_std: [255] }, [0.2, 0.2, 0.2, 1, 1, 1]],
  ]) {
    // As Transformers 5 saves it, which wins over preprocessor_config.json.
    writeJson(folder, "processor_config.json", { image_processor: { ...PREPROCESSOR, ...settings } });
    assert.deepEqual(scaling(await box.resolve(folder)), due);
  }
  assert.equal(statSync(path).ino, ino);
});

sandboxTest("a tower that cannot be converted or stored leaves the model serving text, and says why", async (box) => {
  const processor = (json) => (folder) => writeJson(folder, "preprocessor_config.json", json);
  const shard = (change) => (folder, tensors) => writeSafetensors(join(folder, "vision.safetensors"), change(tensors));
  const [patch] = Object.keys(seeing(box).tensors);
  const cases = [
    [{ hidden_act: "relu" }, () => {}, /hidden_act to "relu"/],
    [{ image_size: 20 }, () => {}, /mm_tokens_per_image/],
    [{}, processor({ size: { height: 16, width: 32 } }), /size in .* must be {"height":16,"width":16}/],
    [{}, processor({ image_std: [1, 0, 1] }), /image_std .* a number for each colour/],
    [{}, (folder) => writeFileSync(join(folder, "processor_config.json"), "{"), /not valid JSON/],
    [{}, (folder) => rmSync(join(folder, "vision.safetensors")), /vision\.safetensors is missing/],
    [{}, shard(({ [patch]: _, ...rest }) => rest), /no tensor tower\.embeddings\.patch_embedding/],
    [{}, shard((tensors) => ({ ...tensors, "vision_tower.extra": tensors[patch] })), /tower\.extra has no place/],
  ];
  for (const [index, [vision, damage, cause]] of cases.entries()) {
    const { folder, tensors } = seeing(box, `case-${index}`, vision);
    damage(folder, tensors);
    const { path, vision: found } = await box.resolve(folder);
    assert.equal(found, undefined);
    assert.match(box.lines.at(-1), new RegExp(`^This model serves text only\\. .*${cause.source}`));
    assert.deepEqual(tree(dirname(path)), ["about.json", "model.gguf"]);
  }

  const { folder } = seeing(box);
  const { path } = await box.resolve(folder, { textOnly: true });
  mkdirSync(join(dirname(path), "mmproj.gguf"));
  assert.equal((await box.resolve(folder)).vision, undefined);
  assert.match(box.lines.at(-1), /serves text only\. Cannot use a file/);
  await refuses(box.resolve(folder, { refresh: true }), /Cannot use a file/);
  assert.ok(!tree(box.converted).some((name) => /partial|lock/.test(name)));
});

sandboxTest("the processor's template shows images, and the tokenizer's any tools that it cannot", async (box) => {
  const { folder } = seeing(box);
  const rendered = async (options) => {
    const template = new Template((await box.resolve(folder, options)).chatTemplate);
    return [template.render({}), template.render({ tools: [1] })];
  };
  writeJson(folder, "tokenizer_config.json", { eos_token: "<|im_end|>" });
  writeJson(folder, "processor_config.json", { chat_template: "inner" });
  assert.deepEqual(await rendered({ textOnly: true }), ["inner", "inner"]);
  writeJson(folder, "tokenizer_config.json", { eos_token: "<|im_end|>", chat_template: "text" });
  writeJson(folder, "chat_template.json", { chat_template: "images" });
  assert.deepEqual([await rendered(), await rendered({ textOnly: true })].flat(), ["images", "images", "text", "text"]);
  writeJson(folder, "tokenizer_config.json", { eos_token: "<|im_end|>", chat_template: "{{ tools | length }}" });
  assert.deepEqual(await rendered(), ["images", "1"]);
});

sandboxTest("publishers' older spellings of a config convert as Transformers' newest do", async (box) => {
  const { folder } = box.checkpoint();
  const keys = (config) => {
    writeJson(folder, "config.json", config);
    return planConversion(folder, {}).metadata;
  };
  const sizes = { vocab_size: 288, hidden_size: 64, intermediate_size: 128, num_hidden_layers: 4 };
  const qwen = { architectures: ["Qwen2_5_VLForConditionalGeneration"], ...sizes, num_attention_heads: 2 };
  const mrope_section = [4, 6, 6];
  assert.deepEqual(
    keys({ ...qwen, rope_theta: 5e5, rope_scaling: { type: "mrope", mrope_section } }),
    keys({ ...qwen, text_config: { rope_parameters: { rope_type: "default", rope_theta: 5e5, mrope_section } } }),
  );
  const [sliding, full] = ["sliding_attention", "full_attention"];
  const gemma = {
    ...{ architectures: ["Gemma4ForCausalLM"], ...sizes, layer_types: [sliding, full, sliding, full] },
    ...{ attention_k_eq_v: true, num_experts: null, use_bidirectional_attention: null },
  };
  const wide = { head_dim: 128, num_key_value_heads: 1 };
  assert.deepEqual(
    keys({ ...gemma, global_head_dim: 128, num_global_key_value_heads: 1 }),
    keys({ ...gemma, per_layer_config: { "01": wide, "03": wide } }),
  );
  for (const [config, cause] of [
    [{ ...gemma, use_bidirectional_attention: "all" }, /use_bidirectional_attention/],
    [{ ...gemma, num_kv_shared_layers: 1 }, /shared KV layers/],
    [{ ...gemma, per_layer_config: { 1: wide } }, /different heads/],
    [{ ...gemma, per_layer_config: { 0: { sliding_window: 8 } } }, /sets sliding_window/],
    [{ ...gemma, rope_parameters: { [sliding]: { rope_type: "linear" } } }, /"linear"/],
    [{ ...qwen, rope_scaling: { mrope_section: [4, 4, 4] } }, /add up to 16/],
  ]) {
    assert.throws(() => keys(config), cause);
  }
});
