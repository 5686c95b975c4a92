// LoRA's flags in a config file.

import assert from "node:assert/strict";
import { test } from "node:test";
import { readSettings } from "../../../cli/commands/serve.ts";
import { scratchFiles } from "../../support/scratch.ts";

const file = scratchFiles();
const read = async (yaml) => (await readSettings(["--config", file("config.yaml", yaml)])).values;

test("a list of adapters may mix both forms", async () => {
  const values = await read("lora_modules:\n  - a=./one\n  - name: b\n    path: owner/two\n    base_model_name: c\n");
  assert.deepEqual(values["lora-modules"], [
    { name: "a", path: "./one", base: undefined },
    { name: "b", path: "owner/two", base: "c" },
  ]);
});

test("flags that are off or blank ask for nothing", async () => {
  const yaml = "enable-lora: false\nlora-modules: false\nmax-loras: false\nlora-dtype: false\nmax-lora-rank:\n";
  const { config: _, ...values } = await read(yaml);
  assert.deepEqual(values, { "enable-lora": false });
});
