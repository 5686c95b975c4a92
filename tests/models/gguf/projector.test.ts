// Choosing a GGUF model's mmproj file, and reading its processor's settings from it.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { chooseProjector } from "../../../models/gguf/choose-projector.ts";
import { ggufBytes } from "../../support/gguf-bytes.ts";
import { plumbline, sandboxTest } from "../../support/sandbox.ts";

const ggufs = (names) => names.split(" ").map((name) => `${name}.gguf`);

test("each publisher's way of naming an mmproj file is followed", () => {
  // The first file is the model, and the second is its own.
  for (const names of [
    "Qwen3.5-9B-UD-Q4_K_XL mmproj-BF16 mmproj-F16 mmproj-F32 Qwen3.5-9B-Q8_0 BF16/Qwen3.5-9B-BF16-00001-of-00002",
    "Q8_0/Qwen3.5-9B-Q8_0-00001-of-00002 mmproj-F16 Qwen3.5-9B-IQ4_XS",
    "SmolVLM-256M-Instruct-Q8_0 mmproj-SmolVLM-256M-Instruct-f16 mmproj-SmolVLM-256M-Instruct-Q8_0",
    "gemma-3-4b-it-q4_0 mmproj-model-f16-4B gemma-3-12b-it-q4_0 mmproj-model-f16-12B",
    "Foo-7B.i1-Q4_K_M Foo-7B.mmproj-Q8_0 Foo-7B-Tuned.Q4_K_M Foo-7B-Tuned.mmproj-f16",
    "Ministral-3-3B-Q4_K_M Ministral-3-3B-BF16-mmproj mmproj-F16 Llama-3-8B-Q4_K_M",
  ]) {
    const files = ggufs(names);
    assert.equal(chooseProjector(files, files[0], false), files[1], names);
  }
  for (const names of ["a-7B-Q8_0 b-7B-Q8_0 mmproj-F16", "SmolLM2-135M-F16 mmproj-SmolVLM-256M-F16"]) {
    assert.equal(chooseProjector(ggufs(names), ggufs(names)[0], false), undefined, names);
  }
  const tuned = ggufs("Tuned-Q8_0 mmproj-Base-F16");
  assert.equal(chooseProjector(tuned, tuned[0], true), tuned[1]);
});

test("in a mixed folder, a model never gets another's file", () => {
  const name = fc.tuple(fc.constantFrom("Qwen2.5", "Qwen3", "Qwen3.5"), fc.subarray(["VL", "4B", "it", "tuned"]));
  const models = fc.uniqueArray(
    fc.tuple(
      name.map((words) => words.flat().join("-")),
      fc.boolean(),
    ),
    {
      selector: ([stem]) => stem,
      minLength: 1,
    },
  );
  const property = fc.property(models, fc.boolean(), (all, isRepository) => {
    const own = ([stem, sees]) => (sees ? `mmproj-${stem}-F16.gguf` : undefined);
    const files = all.flatMap((model) => [`${model[0]}-Q4_K_M.gguf`, own(model) ?? []].flat());
    for (const model of all) assert.equal(chooseProjector(files, `${model[0]}-Q4_K_M.gguf`, isRepository), own(model));
  });
  fc.assert(property, { seed: 1 });
});

const text = (box, architecture, more = {}) =>
  ggufBytes(box.root, "", {
    "general.architecture": architecture,
    [`${architecture}.embedding_length`]: { u32: 64 },
    ...more,
  });
const tower = (box, type, sizes, typeKey = "clip.projector_type") => {
  const keys = Object.entries({ projection_dim: 64, ...sizes }).map(([key, u32]) => [`clip.vision.${key}`, { u32 }]);
  return ggufBytes(box.root, "", { "clip.has_vision_encoder": true, [typeKey]: type, ...Object.fromEntries(keys) });
};

async function resolvePair(box, model, projector) {
  mkdirSync(join(box.root, "pair"), { recursive: true });
  writeFileSync(join(box.root, "pair/m-Q8_0.gguf"), await model());
  writeFileSync(join(box.root, "pair/mmproj-F16.gguf"), await projector());
  const { path: _, ...vision } = (await box.resolve(join(box.root, "pair"))).vision ?? {};
  return vision;
}

sandboxTest("the settings are those of the publisher's checkpoint", async (box) => {
  const edge = { "gemma4.embedding_length_per_layer_input": { u32: 256 } };
  const gemma4 = { patch_size: 16, pooling_kernel_size: 3 };
  for (const [model, projector, processor, bidirectional, settings] of [
    [
      ["llama"],
      ["idefics3", { image_size: 384, patch_size: 14, "projector.scale_factor": 3, preproc_image_size: 1536 }],
      ...["idefics3", false],
      { size: { longest_edge: 1536 }, max_image_size: { longest_edge: 384 }, image_seq_len: 81 },
    ],
    [
      ...[["qwen2vl"], ["qwen2.5vl_merger", { patch_size: 14 }], "qwen", false],
      { patch_size: 14, merge_size: 2, size: { shortest_edge: 3136, longest_edge: 12_845_056 } },
    ],
    [
      ...[["qwen35moe"], ["qwen3vl_merger", { patch_size: 16 }], "qwen", false],
      { patch_size: 16, merge_size: 2, size: { shortest_edge: 65_536, longest_edge: 16_777_216 } },
    ],
    [
      ...[["gemma3"], ["gemma3", { image_size: 896, patch_size: 14 }], "gemma3", true],
      { size: { height: 896, width: 896 }, image_seq_length: 256 },
    ],
    [["gemma4"], ["gemma4v", { patch_size: 16 }], "gemma4", true, gemma4],
    [["gemma4", edge], ["gemma4v", { patch_size: 16 }, "clip.vision.projector_type"], "gemma4", false, gemma4],
    [
      ...[["mistral3"], ["pixtral", { image_size: 1540, patch_size: 14, spatial_merge_size: 2 }], "pixtral", false],
      { size: { longest_edge: 1540 }, patch_size: 14, spatial_merge_size: 2 },
    ],
  ]) {
    const vision = await resolvePair(
      box,
      () => text(box, ...model),
      () => tower(box, ...projector),
    );
    assert.deepEqual(vision, { processor, bidirectional, settings });
  }
});

sandboxTest("a file of another kind, for another model, or damaged leaves the model serving text", async (box) => {
  const sizes = { image_size: 896, patch_size: 14 };
  for (const [projector, cause] of [
    [() => tower(box, "resampler", sizes), /has the projector resampler/],
    [() => tower(box, "pixtral", sizes), /is for another model/],
    [() => tower(box, "gemma3", { ...sizes, projection_dim: 128 }), /width 128.* width 64/],
    [() => tower(box, "gemma3", { image_size: 896 }), /no clip\.vision\.patch_size/],
    [() => ggufBytes(box.root, ""), /has no vision tower/],
    [async () => (await tower(box, "gemma3", sizes)).subarray(0, -64), /is truncated/],
  ]) {
    assert.deepEqual(await resolvePair(box, () => text(box, "gemma3"), projector), {});
    assert.match(box.lines.at(-1), cause);
  }
  writeFileSync(join(box.root, "pair/other-Q8_0.gguf"), "");
  await box.resolve(join(box.root, "pair/m-Q8_0.gguf"));
  assert.match(box.lines.at(-1), /rename it mmproj-m-Q8_0\.gguf/);
});

sandboxTest("a repository's mmproj is fetched when wanted, and removed with its last QUANT", async (box) => {
  const sizes = { image_size: 896, patch_size: 14 };
  box.hub.publish("org/m-GGUF", {
    "m-Q4_K_M.gguf": await text(box, "gemma3"),
    "m-Q8_0.gguf": await text(box, "gemma3", { other: true }),
    "mmproj-F16.gguf": await tower(box, "gemma3", sizes),
    "mmproj-F32.gguf": "larger",
  });
  await box.resolve("org/m-GGUF", { textOnly: true });
  assert.equal((await box.resolve("org/m-GGUF")).vision, undefined);
  assert.match(box.lines.at(-1), /`plumbline pull org\/m-GGUF:Q4_K_M`/);
  assert.deepEqual(box.hub.fetched(), ["m-Q4_K_M.gguf"]);

  assert.equal(basename((await box.resolve("org/m-GGUF:Q8_0")).vision.path), "mmproj-F16.gguf");
  process.env.HF_HUB_OFFLINE = "1";
  assert.ok((await box.resolve("org/m-GGUF:Q4_K_M")).vision);
  const listed = async () => (await plumbline(["list"]).done).stdout.match(/(?<=GGUF:)\w+/g);
  await plumbline(["rm", "org/m-GGUF:Q8_0"]).done;
  assert.deepEqual(await listed(), ["mmproj", "Q4_K_M"]);
  await plumbline(["rm", "org/m-GGUF:Q4_K_M"]).done;
  assert.equal(await listed(), null);
});
