// Weights in a form that is not read are refused from a repository's small files, with a way round.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { refuses, sandboxTest, tree } from "../../support/sandbox.ts";
import { GPTQ } from "../../support/tiny-quantized.ts";

const compressed = (weights, more) => ({
  quant_method: "compressed-tensors",
  config_groups: { group_0: { weights: { type: "int", num_bits: 4, ...weights } } },
  ...more,
});

sandboxTest("another method, width or layout is named, and its unquantised release then serves", async (box) => {
  const { files } = box.checkpoint();
  const cases = [
    [{ quant_method: "bitsandbytes", load_in_4bit: true }, /bitsandbytes/],
    [{ load_in_8bit: true }, /bitsandbytes/],
    [{ quant_method: "hqq" }, /HQQ/],
    [{ quant_method: "exl2" }, /exl2/],
    [{ quant_method: "awq", bits: 4, version: "GEMV" }, /AWQ in its GEMV layout/],
    [{ quant_method: "awq", bits: 4, backend: "llm-awq" }, /llm-awq/],
    [{ quant_method: "awq", bits: 8 }, /AWQ in 8 bits/],
    [{ ...GPTQ, bits: 3 }, /GPTQ in 3 bits/],
    [{ ...GPTQ, dynamic: { "-:.*gate": {}, "+:.*mlp.*": { bits: 2 } } }, /GPTQ in 2 bits/],
    [{ ...GPTQ, checkpoint_format: "marlin" }, /marlin/],
    [{ ...GPTQ, pack_dtype: "int16" }, /int16/],
    [compressed({ num_bits: 3 }), /compressed-tensors in 3 bits/],
    [compressed({ type: "float", num_bits: 6 }), /compressed-tensors in 6 bits/],
    [compressed({}, { format: "marlin-24" }), /marlin-24/],
    [compressed({}, { sparsity_config: { format: "sparse-24-bitmask" } }), /sparse-24-bitmask/],
    [compressed({}, { transform_config: { config_groups: {} } }), /transforms/],
  ];
  for (const [at, [quantization_config, cause]] of cases.entries()) {
    const config = JSON.stringify({ ...JSON.parse(files["config.json"]), quantization_config });
    box.hub.publish(`org/m${at}`, { "config.json": config, "model.safetensors": files["model.safetensors"] });
    await refuses(box.resolve(`org/m${at}`), cause, /unquantised release with --quantization q4_k_m/);
  }
  assert.deepEqual([box.hub.fetched(), tree(box.converted)], [[], []]);
  box.hub.publish("org/floats", files);
  assert.match((await box.resolve("org/floats", { quantization: "q4_k_m" })).path, /model\.gguf$/);
});

sandboxTest("pickles and adapters are named, and a pull request's safetensors then serve", async (box) => {
  const { files, folder } = box.checkpoint();
  const { "model.safetensors": weights, ...small } = files;
  box.hub.publish("org/old", { ...small, "pytorch_model.bin": weights });
  await refuses(box.resolve("org/old"), /only as PyTorch pickles/, /--revision refs\/pr\/NUMBER/, /save_pretrained/);
  renameSync(join(folder, "model.safetensors"), join(folder, "pytorch_model-00001-of-00001.bin"));
  await refuses(box.resolve(folder), /only as PyTorch pickles/);
  box.hub.publish("org/adapter", { "adapter_config.json": "{}", "adapter_model.safetensors": weights });
  await refuses(box.resolve("org/adapter"), /is a LoRA adapter/, /--lora-modules NAME=org\/adapter/);
  assert.deepEqual(box.hub.fetched(), []);

  box.hub.publish("org/old", { ...files, "pytorch_model.bin": "pickle" }, { ref: "refs/pr/2" });
  await box.resolve("org/old", { revision: "refs/pr/2" });
  assert.deepEqual(box.hub.fetched(), ["model.safetensors"]);
});
