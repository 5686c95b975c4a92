// Converting an adapter: it changes the converted model as it changes the checkpoint, or it is refused by name.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { convertAdapter } from "../../../models/adapters/convert-adapter.ts";
import { placeModules } from "../../../models/adapters/trace.ts";
import { asF32, valuesOf } from "../../../models/convert/tensors/floats.ts";
import { pickColumns, pickRows, stack, transpose } from "../../../models/convert/tensors/rearrange.ts";
import { range } from "../../../models/convert/tensors/tensor.ts";
import { readGgufHeader } from "../../../models/gguf/read.ts";
import { writeGguf } from "../../../models/gguf/write.ts";
import { filesIn, startMockHub } from "../../support/mock-hub.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { SLOW } from "../../support/server.ts";
import { writeAdapter } from "../../support/tiny-adapter.ts";
import { tensorMaker, writeTinyCheckpoint, writeTinyGguf } from "../../support/tiny-checkpoint.ts";

const file = scratchFiles();
const weights = writeTinyCheckpoint(file("model"), "qwen3");
const path = await writeTinyGguf(file("model"), "qwen3");
rmSync(file("model/model.safetensors"));
const base = { source: file("model"), names: [], overrides: {}, path };

async function converted(adapter, order = {}, log = () => {}) {
  const limits = { highestRank: 512, mostBytes: 1e9, hub: { cache: file("hub") } };
  await convertAdapter({ path: adapter, base, ...limits, target: file("out.gguf"), ...order }, log);
  return readFileSync(file("out.gguf"));
}

/** Small whole numbers, so that products are exact. */
function changeOf(rows, columns, seed) {
  const [a, b] = [columns, rows].map((size) =>
    Float32Array.from(range(2 * size), (at) => ((at * 7 + seed + size) % 11) - 5),
  );
  return { rows, columns, rank: 2, scale: 1, a: () => a, b: () => b };
}

const layoutOf = (isTransposed) => ({ shapeOf() {}, isTransposed: () => isTransposed });

function productOf({ rows, columns, a, b }) {
  const [down, up] = [a(), b()];
  const at = (row, column) => 0 + up[2 * row] * down[column] + up[2 * row + 1] * down[columns + column];
  return range(rows).flatMap((row) => range(columns, (column) => at(row, column)));
}

test("whatever a description does to rows and columns, it does the same to the adapter's product", () => {
  const order = fc.array(fc.nat(5), { minLength: 1, maxLength: 200 });
  const property = fc.property(order, order, fc.boolean(), fc.subarray([0, 1, 2], { minLength: 1 }), (...chosen) => {
    const [rows, columns, isTransposed, adapted] = chosen;
    const describe = (get) =>
      stack(3, (expert) => {
        const stored = get(`experts.${expert}.weight`);
        return pickColumns(pickRows(isTransposed ? transpose(stored) : stored, rows), columns);
      });
    const modules = new Map(adapted.map((expert) => [`experts.${expert}.weight`, changeOf(9, 6, expert)]));
    const model = { tensors: (all) => ({ stacked: describe(all.get), other: transpose(all.get("other.weight")) }) };
    const [{ changes }, ...rest] = placeModules(model, modules, layoutOf(isTransposed));
    const due = describe((name) => {
      const values = modules.has(name) ? productOf(modules.get(name)) : Array(54).fill(0);
      const read = (indices) => Float32Array.from(indices.flatMap((row) => values.slice(6 * row, 6 * row + 6)));
      const tensor = { type: "F32", shape: [9, 6], rows: (indices) => new Uint8Array(read(indices).buffer) };
      return isTransposed ? transpose(tensor) : tensor;
    });
    const got = changes.flatMap((change) => (change ? productOf(change) : Array(rows.length * columns.length).fill(0)));
    assert.deepEqual([rest, got], [[], [...valuesOf(due)]]);
  });
  fc.assert(property, { seed: 1, numRuns: 25 });
});

test("a weight that a description turns or rescales takes no adapter", () => {
  for (const change of [transpose, (tensor) => asF32(tensor, (value) => 2 * value)]) {
    const model = { tensors: (all) => ({ changed: change(all.get("a.weight")) }) };
    assert.throws(
      () => placeModules(model, new Map([["a.weight", changeOf(4, 4, 0)]]), layoutOf(false)),
      /holds a\.weight in a form/,
    );
  }
});

const { matrix } = tensorMaker(1);
const pair = (module, a, b) => ({ [`${module}.lora_A.weight`]: a, [`${module}.lora_B.weight`]: b });
const table = weights["lm_head.weight"].shape;
const [queries, hidden] = weights["model.layers.0.self_attn.q_proj.weight"].shape;
const query = (...halves) => ({ targets: /^$/, extra: pair("model.layers.0.self_attn.q_proj", ...halves) });

for (const [at, [options, message, spoil]] of [
  [{ config: { use_dora: true } }, /DoRA/],
  [{ config: { lora_bias: true } }, /lora_bias/],
  [{ config: { bias: "all" } }, /trains biases/],
  [{ config: { modules_to_save: ["lm_head"] } }, /modules_to_save/],
  [{ config: { alora_invocation_tokens: [1] } }, /aLoRA/],
  [{ config: { use_qalora: true } }, /QALoRA/],
  [{ config: { use_bdlora: { nblocks: 2 } } }, /BD-LoRA/],
  [{ config: { layer_replication: [[0, 2]] } }, /layer_replication/],
  [{ config: { init_lora_weights: "pissa_niter_4" } }, /PiSSA/],
  [{ config: { init_lora_weights: "loftq" } }, /LoftQ/],
  [{ config: { peft_type: "IA3" } }, /peft_type is "IA3"/],
  [{ config: { alpha_pattern: { "(": 1 } } }, /regular expression/],
  [{ extra: { "model.norm.weight": matrix([1, hidden]) } }, /model\.norm\.weight is no part/],
  [{ extra: pair("model.layers.9.mlp.up_proj", matrix([4, 8]), matrix([8, 4])) }, /layers\.9\.mlp\.up_proj/],
  [{ extra: pair("lm_head", matrix([4, hidden]), matrix([table[0] + 2, 4])) }, /added tokens/],
  [query(matrix([4, hidden + 1]), matrix([queries, 4])), /attn_q\.weight .* Check that it was trained on this model/],
  [query(matrix([4, hidden]), matrix([queries, 3])), /make no pair/],
  [query(matrix([4, hidden]), matrix([queries, 4], Number.NaN)), /not finite/],
  [{}, /added tokens, such as "<new>"/, (to) => writeFileSync(`${to}/added_tokens.json`, `{"<new>": ${table[0]}}`)],
  [{}, /pickle/, (to) => renameSync(`${to}/adapter_model.safetensors`, `${to}/adapter_model.bin`)],
  [{}, /is not valid JSON/, (to) => writeFileSync(`${to}/adapter_config.json`, "{")],
  [{}, /Git LFS pointer/, (to) => writeFileSync(`${to}/adapter_model.safetensors`, "version https://git-lfs")],
].entries()) {
  test(`refused: ${message.source}`, async () => {
    writeAdapter(file(`refused-${at}`), weights, { targets: /0\.mlp\.up/, ...options });
    spoil?.(file(`refused-${at}`));
    await assert.rejects(converted(file(`refused-${at}`)), message);
  });
}

test("an adapter is the same from a folder, from the hub, on a bare GGUF and as llama.cpp's file", SLOW, async (t) => {
  const config = { base_model_name_or_path: "owner/base", modules_to_save: [], use_dora: false, bias: "none" };
  writeAdapter(file("adapter"), weights, { config });
  const warnings = [];
  const due = await converted(file("adapter"), {}, (line) => warnings.push(line));
  assert.match(`${warnings}`, /trained on "owner\/base"/);
  await assert.rejects(converted(file("adapter"), { mostBytes: 10_000 }), /room for adapters/);

  const hub = await startMockHub();
  const before = { ...process.env };
  Object.assign(process.env, { HF_ENDPOINT: hub.url, HF_HUB_OFFLINE: "0" });
  t.after(async () => {
    for (const name of ["HF_ENDPOINT", "HF_HUB_OFFLINE"]) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
    await hub.stop();
  });
  hub.publish("owner/adapter", filesIn(file("adapter")));
  hub.publish("owner/base", { "config.json": readFileSync(file("model/config.json")) });
  const bare = { base: { ...base, source: path } };
  assert.ok(due.equals(await converted("owner/adapter", bare)));
  process.env.HF_HUB_OFFLINE = "1";
  assert.ok(due.equals(await converted("owner/adapter", bare)));
  mkdirSync(file("other"));
  const other = { ...JSON.parse(readFileSync(file("model/config.json"), "utf8")), num_key_value_heads: 7 };
  file("other/config.json", JSON.stringify(other));
  writeAdapter(file("stranger"), weights, { config: { base_model_name_or_path: file("other") } });
  await assert.rejects(converted(file("stranger"), bare), /another attention\.head_count_kv/);

  // With an alpha of half the rank, and B doubled.
  const tensors = readGgufHeader(file("due.gguf", due)).tensors.map(({ name, shape, offset }) => {
    const halves = new Float16Array(new Uint8Array(due.subarray(offset, offset + 2 * shape[0] * shape[1])).buffer);
    return {
      name,
      shape,
      type: "F32",
      chunks: () => [Float32Array.from(halves, (v) => (name.endsWith("b") ? 2 * v : v))],
    };
  });
  const keys = { "general.architecture": "qwen3", "adapter.type": "lora", "adapter.lora.alpha": { f32: 2 } };
  await writeGguf(file("theirs.gguf"), keys, tensors);
  assert.ok(due.equals(await converted(file("theirs.gguf"))));
  await writeGguf(file("theirs.gguf"), { ...keys, "general.architecture": "llama" }, tensors);
  await assert.rejects(converted(file("theirs.gguf")), /it is for llama/);
  await assert.rejects(converted(path), /not of a LoRA adapter/);
});
