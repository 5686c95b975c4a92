// What the small files decide for the architectures close to Llama, and for Mistral's own kinds of file.

import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { splitRows } from "../../../models/convert/architectures/parts/blocks.ts";
import { planConversion } from "../../../models/convert/convert.ts";
import { valuesOf } from "../../../models/convert/tensors/floats.ts";
import { range } from "../../../models/convert/tensors/tensor.ts";
import { SEED } from "../../support/fuzz.ts";
import { filesIn } from "../../support/mock-hub.ts";
import { refuses, sandboxTest } from "../../support/sandbox.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { startServer } from "../../support/server.ts";
import { tinyTokenizer } from "../../support/tiny-checkpoint.ts";

const scratch = scratchFiles();
const SIZES = {
  vocab_size: 288,
  hidden_size: 512,
  intermediate_size: 64,
  num_hidden_layers: 4,
  num_attention_heads: 4,
};

function plan(name, config, tokenizer = {}) {
  const architectures = [name === "GPT2" ? "GPT2LMHeadModel" : `${name}ForCausalLM`];
  scratch("config.json", JSON.stringify({ architectures, ...SIZES, eos_token_id: 257, ...config }));
  scratch("tokenizer.json", JSON.stringify({ ...tinyTokenizer(), ...tokenizer }));
  return planConversion(scratch(""), {});
}

const longRope = (count) => ({
  type: "longrope",
  short_factor: range(count, () => 1),
  long_factor: range(64, () => 2),
});

test("a setting that the graph would compute differently is refused by name", () => {
  const cases = [
    ["Gemma2", { attn_logit_softcapping: null }, /attn_logit_softcapping/],
    ["Gemma2", { tie_word_embeddings: false }, /tie_word_embeddings/],
    ["Gemma2", { rope_scaling: { rope_type: "linear", factor: 2 } }, /rope_type/],
    ["Glm", { head_dim: 64 }, /head_dim/],
    ["Phi3", { rope_scaling: longRope(48) }, /short_factor.*64 positive numbers/],
    ["Granite", { residual_multiplier: 0 }, /residual_multiplier/],
    ["Granite", { partial_rotary_factor: 0.5 }, /partial_rotary_factor/],
    ["GraniteMoeHybrid", { mamba_n_groups: 2 }, /mamba_n_groups/],
    ["GraniteMoeHybrid", { time_step_limit: [0, 0.1] }, /time_step_limit/],
    ["SmolLM3", { no_rope_layers: [1, 0, 1, 0] }, /no_rope_layers/],
    ["SmolLM3", { no_rope_layer_interval: 2 }, /no_rope_layer_interval/],
    ["Olmo3", { rope_parameters: { sliding_attention: { rope_theta: 1e4 } } }, /sliding layers/],
    ["Qwen2Moe", { norm_topk_prob: true }, /norm_topk_prob/],
    ["Lfm2", { conv_bias: true }, /conv_bias/],
    ["GPT2", { scale_attn_by_inverse_layer_idx: true }, /scale_attn_by_inverse_layer_idx/],
    ["GPT2", { activation_function: "relu" }, /activation_function/],
  ];
  for (const [name, config, pattern] of cases) assert.throws(() => plan(name, config), pattern);
});

test("Phi keeps its whole context, but for a window together with LongRoPE", () => {
  const found = (config) => {
    const { architecture, model } = plan("Phi3", config);
    return [architecture.ggufName, model.metadata.context_length.u32];
  };
  const long = { max_position_embeddings: 131_072, rope_scaling: longRope(64) };
  assert.deepEqual(found({ sliding_window: 2047 }), ["granite_swa", 4096]);
  assert.deepEqual(found({ sliding_window: null, max_position_embeddings: 16_384 }), ["phi3", 16_384]);
  assert.deepEqual(found({ ...long, sliding_window: 262_144 }), ["phi3", 131_072]);
  assert.deepEqual(found({ ...long, sliding_window: 8192 }), ["phi3", 8192]);
});

test("sizes that the graph guesses or the config implies are those of the real models", () => {
  const gemma27b = { num_hidden_layers: 46, hidden_size: 4608, num_attention_heads: 32, head_dim: 128 };
  const { metadata } = plan("Gemma2", { ...gemma27b, query_pre_attn_scalar: 144 }).model;
  assert.deepEqual(metadata["rope.scaling.attn_factor"], { f32: 1 });
  const width = (config) => plan("Lfm2", config).model.metadata.feed_forward_length.u32;
  assert.equal(width({ block_ff_dim: 6656 }), 4608);
  assert.equal(width({ intermediate_size: 10_752, block_auto_adjust_ff_dim: false }), 10_752);
});

test("a tokenizer that opens a text with two tokens is noted", () => {
  const single = [
    { SpecialToken: { id: "<|im_start|>" } },
    { SpecialToken: { id: "<think>" } },
    { Sequence: { id: "A" } },
  ];
  const { notes } = plan("Glm", {}, { post_processor: { type: "TemplateProcessing", single } });
  assert.match(notes.join(), /Begin a raw prompt with <\|im_start\|><think>/);
});

test("a fused matrix is cut with no row lost or repeated, in each expert", () => {
  const heights = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 4 });
  const property = fc.property(heights, fc.integer({ min: 1, max: 3 }), (list, experts) => {
    const total = list.reduce((sum, height) => sum + height);
    const fused = {
      type: "F32",
      shape: [experts, total, 1],
      rows: (at) => new Uint8Array(Float32Array.from(at).buffer),
    };
    const parts = Object.values(splitRows(fused, { ...list })).map((part) => [...valuesOf(part)]);
    const joined = range(experts).flatMap((at) =>
      parts.flatMap((rows, part) => rows.slice(at * list[part], (at + 1) * list[part])),
    );
    assert.deepEqual(joined, range(experts * total));
  });
  fc.assert(property, { seed: SEED });
});

function tekkenCheckpoint(box, version) {
  const { folder } = box.checkpoint();
  for (const file of ["tokenizer.json", "tokenizer_config.json"]) rmSync(join(folder, file));
  const config = { version, pattern: TEKKEN_PATTERN, default_vocab_size: 288, default_num_special_tokens: 32 };
  const vocab = range(256).map((rank) => ({ rank, token_bytes: Buffer.of(rank).toString("base64") }));
  const special_tokens = version === "v7" ? undefined : ["<unk>", "<s>", "</s>"].map((token_str) => ({ token_str }));
  writeFileSync(join(folder, "tekken.json"), JSON.stringify({ config, vocab, special_tokens }));
  return folder;
}

const [UPPER, LOWER] = [String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`, String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`];
const TEKKEN_PATTERN = [
  ...[`${UPPER}*${LOWER}+`, `${UPPER}+${LOWER}*`].map((word) => String.raw`[^\r\n\p{L}\p{N}]?${word}`),
  String.raw`\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`,
].join("|");

sandboxTest("a repository with only tekken.json chats, and then needs no network", async (box) => {
  box.hub.publish("org/tekken", filesIn(tekkenCheckpoint(box, "v7")));
  await box.resolve("org/tekken");
  box.hub.requests.length = 0;
  const server = await startServer("org/tekken", ["--max-model-len", "64"]);
  try {
    const body = JSON.stringify({ messages: [{ role: "user", content: "Hi" }], max_tokens: 2 });
    const post = (path) =>
      server.fetch(path, { method: "POST", headers: { "content-type": "application/json" }, body });
    assert.deepEqual((await (await post("/tokenize")).json()).tokens, [1, 3, 32 + 72, 32 + 105, 4]);
    assert.equal((await (await post("/v1/chat/completions")).json()).usage.completion_tokens, 2);
    assert.deepEqual(box.hub.requests, []);
  } finally {
    await server.stop();
  }
});

sandboxTest(
  "tekken.json of an unknown version has no template, and beside tokenizer.json it is ignored",
  async (box) => {
    assert.equal((await box.resolve(tekkenCheckpoint(box, "v99"))).chatTemplate, undefined);
    const { folder, files } = box.checkpoint();
    const { path } = await box.resolve(folder);
    writeFileSync(join(folder, "tekken.json"), "{");
    assert.equal((await box.resolve(folder)).path, path);
    box.hub.publish("org/both", { ...files, "tekken.json": "{" });
    await box.resolve("org/both");
    assert.doesNotMatch(JSON.stringify(box.hub.requests), /tekken/);
  },
);

sandboxTest("Mistral's own format is refused with what to serve instead, before any weights", async (box) => {
  const own = { "params.json": "{}", "consolidated.safetensors": "x", "tekken.json": "{}" };
  const { "model.safetensors": _, ...small } = box.checkpoint().files;
  box.hub.publish("org/own", own);
  box.hub.publish("org/half", { ...own, ...small });
  const folder = join(box.root, "own");
  mkdirSync(folder);
  for (const [file, content] of Object.entries(own)) writeFileSync(join(folder, file), content);
  for (const model of ["org/own", "org/half", folder]) await refuses(box.resolve(model), /params\.json/, /GGUF/);
  assert.deepEqual(box.hub.fetched(), []);
});
