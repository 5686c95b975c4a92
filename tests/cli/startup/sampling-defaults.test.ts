// Sampling defaults from a checkpoint, a folder and the flags, ranked as in vLLM.

import assert from "node:assert/strict";
import { dirname } from "node:path";
import { describe, test } from "node:test";
import { modelFlags } from "../../../cli/flags/model-flags.ts";
import { parseFlags } from "../../../cli/flags/parser.ts";
import { warnings } from "../../../cli/startup/fetch-model.ts";
import { samplingDefaults } from "../../../cli/startup/sampling-defaults.ts";
import { readDefaults } from "../../../models/checkpoint/defaults.ts";
import { scratchFiles } from "../../support/scratch.ts";

const parse = (line) => parseFlags(modelFlags, line.split(" ")).values;
const defined = (object) => JSON.parse(JSON.stringify(object));

describe("sampling defaults", () => {
  const file = scratchFiles();
  const folderWith = (config) =>
    dirname(file("generation_config.json", `\ufeff${JSON.stringify({ eos_token_id: 1, ...config })}`));
  const own = { samplingDefaults: { temperature: 0.6, maxTokens: 2048 } };

  for (const [line, wanted] of [
    ["", own.samplingDefaults],
    ["--generation-config vllm", {}],
    ["--override-generation-config.max_new_tokens 9", { temperature: 0.6, maxTokens: 9, maxTokensCap: 9 }],
    ["--override-generation-config.max_new_tokens null", { temperature: 0.6 }],
    [
      '--generation-config vllm --override-generation-config {"top_k":-1,"skip_special_tokens":false,"do_sample":true}',
      { topK: 0, showsControlTokens: true },
    ],
    ["--structured-outputs-config.disable_any_whitespace True", { ...own.samplingDefaults, compactJson: true }],
  ]) {
    test(line || "no flags", () => assert.deepEqual(defined(samplingDefaults(own, parse(line), () => {})), wanted));
  }

  test("a folder's config replaces the model's, and its max_new_tokens is a limit", () => {
    const folder = folderWith({ max_new_tokens: 7, presence_penalty: -1.5 });
    const found = samplingDefaults(own, parse(`--generation-config ${folder}/`), assert.fail);
    assert.deepEqual(defined(found), { maxTokens: 7, maxTokensCap: 7, presencePenalty: -1.5 });
    assert.throws(() => parse(`--generation-config ${folder}/absent`), /there is no .*absent.generation_config.json/);
  });

  test("a checkpoint's unusable values are passed over with a warning", () => {
    const lines = [];
    const config = { max_new_tokens: "9", presence_penalty: 3, frequency_penalty: 0.5, skip_special_tokens: false };
    const { samplingDefaults } = readDefaults(folderWith(config), (line) => lines.push(line));
    assert.deepEqual(samplingDefaults, { frequencyPenalty: 0.5, showsControlTokens: true });
    assert.match(lines.join("\n"), /^Warning: presence_penalty .* is 3, .*\nWarning: max_new_tokens .* no effect\.$/);
  });

  test("--structured-outputs-config names a reasoning parser, and warns of what it cannot use", () => {
    const config = '--structured-outputs-config {"reasoning_parser":"qwen3","backend":"xgrammar"}';
    assert.equal(parse(config)["reasoning-parser"], "qwen3");
    assert.equal(parse(`--reasoning-parser glm45 ${config}`)["reasoning-parser"], "glm45");
    assert.deepEqual(warnings(parse(config)), ['--structured-outputs-config: "backend": "xgrammar" has no effect']);
    assert.match(warnings(parse("--structured-outputs-config x")).join(), /has no effect: it is not JSON/);
  });
});
