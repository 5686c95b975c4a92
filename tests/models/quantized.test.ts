// What a quantised checkpoint is stored as, and what the log says of it.

import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { readGgufHeader } from "../../models/gguf/read.ts";
import { refuses, sandboxTest } from "../support/sandbox.ts";
import { FP8, GPTQ, writeTinyQuantized } from "../support/tiny-quantized.ts";

const typeOf = ({ path }) => readGgufHeader(path).tensors.find(({ name }) => name === "blk.0.ffn_up.weight").type;
const notes = ({ lines }) => lines.splice(0).filter((line) => !/^(Converting|Quantising)/.test(line));

sandboxTest("GPTQ stays in 4 bits where it can, and each start says where it rounds", async (box) => {
  for (const [name, settings, type, note] of [
    ["exact", {}, "Q4_0", /^$/],
    ["zeros", { sym: false }, "Q4_1", /^4-bit weights with zero points become Q4_1, which rounds/],
    ["shuffled", { desc_act: true }, "Q8_0", /desc_act.* are rounded to Q8_0.*: attn_q, .*ffn_down\.$/],
  ]) {
    const folder = writeTinyQuantized(join(box.root, name), { ...GPTQ, ...settings });
    for (const quantization of [undefined, "gptq_marlin"]) {
      const model = await box.resolve(folder, { quantization });
      assert.equal(typeOf(model), type);
      assert.match(notes(box).join("\n"), note);
      assert.ok(!readGgufHeader(model.path).tensors.some((tensor) => tensor.name.endsWith(".bias")));
    }
    await refuses(box.resolve(folder, { quantization: "q4_k_m" }), /already quantised/);
  }
});

sandboxTest("FP8 becomes Q8_0, unless 16 bits are asked for", async (box) => {
  const folder = writeTinyQuantized(join(box.root, "fp8"), FP8);
  assert.equal(typeOf(await box.resolve(folder)), "Q8_0");
  assert.match(notes(box).join("\n"), /^FP8 weights are rounded to Q8_0.*--quantization bf16[^\n]*$/);
  assert.equal(typeOf(await box.resolve(folder, { quantization: "BF16" })), "BF16");
  assert.deepEqual(notes(box), []);
  assert.equal(typeOf(await box.resolve(folder)), "Q8_0");

  const floats = box.checkpoint().folder;
  assert.equal((await box.resolve(floats, { quantization: "bf16" })).path, (await box.resolve(floats)).path);
  assert.match(notes(box).at(-1), /--quantization bf16 has no effect/);
});

sandboxTest("--quantization on FP8 has no 16-bit file on the way", async (box) => {
  const folder = writeTinyQuantized(join(box.root, "fp8"), FP8);
  const passing = [];
  const log = (line) => {
    if (!line.startsWith("Quantising")) return void box.lines.push(line);
    const paths = readdirSync(box.converted, { recursive: true }).map((file) => join(box.converted, file));
    passing.push(
      ...paths.filter((path) => path.includes(".gguf") && statSync(path).isFile()).map((path) => typeOf({ path })),
    );
  };
  assert.equal(typeOf(await box.resolve(folder, { quantization: "q4_0", log })), "Q4_0");
  assert.deepEqual([passing, notes(box)], [["Q8_0"], []]);
});
