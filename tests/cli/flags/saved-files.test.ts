// Config files, key files and chat templates, as people save them.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { readSettings } from "../../../cli/commands/serve.ts";
import { accessOf } from "../../../cli/startup/access.ts";
import { planModels } from "../../../cli/startup/model-plan.ts";
import { requireKey } from "../../../cli/startup/require-key.ts";
import { SetupError } from "../../../common/setup-error.ts";
import { admitted } from "../../support/keys.ts";
import { scratchFiles } from "../../support/scratch.ts";

const file = scratchFiles();
const config = (text, ...words) => readSettings(["--config", file("c.yaml", text), ...words]);

/** Those of `tried` that get in, or undefined if anybody does. */
async function keysOf(settings, environment = {}, tried = ["a"]) {
  const { values, blanks } = await settings;
  const { keys } = accessOf(values, environment);
  requireKey(keys, blanks, environment);
  return keys.isOpen ? undefined : admitted(keys, tried);
}

describe("a config file", () => {
  const TEXTS = "48213e771 12345678901234567890 01234567 0x1F 1_000 12:30 3.10 2025-01-15 .inf yes off n a#b -x a=b";
  for (const text of TEXTS.split(" ")) {
    test(`${text} stays as it was typed`, async () => {
      const lines = [`model: ${text}`, `api-key:\t${text} # mine`, `served-model-name: [a, ${text}]`];
      const perModel = `per-model: {${text}: {revision: ${text}}}`;
      const { values, operands } = await config(`\ufeff${[...lines, perModel].join("\r\n")}\r\n`);
      const [plan] = planModels(operands, values, values["per-model"]);
      assert.deepEqual(
        [plan.source, values["api-key"], plan.names, plan.values.revision],
        [text, [text], ["a", text], text],
      );
    });
  }

  for (const [text, flag, value] of [
    ["max-model-len: 32_768", "max-model-len", 32_768],
    ["port: 0x1F90", "port", 8080],
    ["port: 08000", "port", 8000],
    ["port: 1\rport: 2\r", "port", 2],
    ["gpu-memory-utilization: .9", "gpu-memory-utilization", 0.9],
    ["enable-prefix-caching: Off", "enable-prefix-caching", false],
    ["no-enable-prefix-caching: false", "enable-prefix-caching", undefined],
    ["revision: null", "revision", undefined],
    ["<<: {port: 3}", "port", 3],
    ["api-key: &mine a\nhf-token: *mine", "hf-token", "a"],
    ["api-key: '#a&b'", "api-key", ["#a&b"]],
    ["api-key: !!str 12", "api-key", ["12"]],
    ["chat-template: '{{ messages }} A: '", "chat-template", "{{ messages }} A: "],
    [
      "hf-overrides.a.b: 4\nhf_overrides.c_d: no\nhf-overrides.e: x",
      "hf-overrides",
      { a: { b: 4 }, c_d: false, e: "x" },
    ],
    [
      "default-chat-template-kwargs: {day: 2025-01-15, y: y, think: no, at: 12:30, id: 007, n: 1_000, e: 1e-5, z: }",
      "default-chat-template-kwargs",
      { day: "2025-01-15", y: "y", think: false, at: "12:30", id: "007", n: 1000, e: 1e-5, z: null },
    ],
  ]) {
    test(`${JSON.stringify(text)} is read`, async () => assert.deepEqual((await config(text)).values[flag], value));
  }

  for (const [text, message] of [
    ["api-key:", /is blank/],
    ["api_key: null", /is blank/],
    ["api-key: []", /is blank/],
    ["api-key-file:", /--api-key-file is blank/],
    ["api-key: #secret", /in quotes if it starts with #/],
    ["api-key: ''", /is empty/],
    ["api-key: &secret", /single quotes/],
    ["api-key: !secret", /single quotes/],
    ["api-key: &secret rest", /single quotes/],
    ["api-key: *secret", /single quotes/],
    ["api-key: @secret", /single quotes/],
    ["api-key: {{ secret }}", /takes text/],
    ["api-key:\n  - a\n  - #secret", /blank item/],
    ["\tapi-key: secret", /not tabs/],
    ["served-model-name: &secret", /single quotes/],
    ["port: many", /whole number/],
    ["per-model: {a: {threads: many}}", /whole number/],
    ["hf-overides.a: 1", /Did you mean --hf-overrides/],
  ]) {
    test(`${JSON.stringify(text)} is refused with its line`, () =>
      assert.rejects(keysOf(config(`model: a\n${text}\n`)), (error) => {
        assert.ok(error instanceof SetupError);
        for (const pattern of [message, /line 2\b/]) assert.match(error.message, pattern);
        assert.doesNotMatch(error.message, /secret/);
        return true;
      }));
  }

  test("any word is the key as it was typed, or is refused", async () => {
    const property = fc.asyncProperty(fc.stringMatching(/^[!-~]{1,4}$/), async (word) => {
      const keys = await keysOf(config(`api-key: ${word}\n`), {}, [word]).catch((error) => {
        if (!(error instanceof SetupError)) throw error;
        return [word];
      });
      // Quotes and brackets are YAML's own, and are meant so.
      assert.ok(/^["'[]/.test(word) ? keys : keys?.join() === word, `${word} gave ${keys}`);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("keys", () => {
  test("a blank setting stops the start only if no key comes from elsewhere", async () => {
    assert.deepEqual(await keysOf(config("api-key:", "--api-key", "a"), { VLLM_API_KEY: "" }), ["a"]);
    assert.equal(await keysOf(config("port: 1")), undefined);
    await assert.rejects(keysOf(config("port: 1"), { VLLM_API_KEY: "" }), /VLLM_API_KEY is set but empty/);
  });

  const inFile = (text, tried) => keysOf(readSettings(["--api-key-file", file("keys", text)]), {}, tried);
  for (const [text, keys] of [
    ["sk-abc  # alice\nsk-def\t#\tZoë # 2\r\n", ["sk-abc", "sk-def"]],
    ["\ufeffa\r\n\ufeffb\rc#d\n\t# old\n two words ", ["a", "b", "c#d", "two words"]],
    [`"#a # b" # carol\n'c'`, ["#a # b", '"#a # b"', "c", "'c'"]],
  ]) {
    test(`a key file of ${JSON.stringify(text)} is read`, async () =>
      assert.deepEqual(await inFile(text, [...keys, "alice", "old", "# old", "sk-abc  # alice"]), keys));
  }

  for (const [text, message] of [
    ["#secret\n", /holds no key.*in quotes if it starts with #/],
    ["a\nsecret\talice\n", /^(?!.*secret).*line 2, .*Put # before a key's name/],
    ['a\n\n""\n', /line 3, has an empty key/],
    [Buffer.from("\ufeffsecret", "utf16le"), /UTF-8/],
  ]) {
    test(`a key file is refused with ${message}`, () => assert.rejects(inFile(text), { message }));
  }
});

describe("--chat-template", () => {
  const template = '{% for m in messages %}{{ m["content"] }}\n{% endfor %}';
  const read = async (text) => (await readSettings(["--chat-template", file("t", text)])).values["chat-template"];

  for (const [name, text] of Object.entries({
    "a file with a BOM": `\ufeff${template}`,
    "tokenizer_config.json": `\ufeff${JSON.stringify({ eos_token: "e", chat_template: template }, null, "\t")}\r\n`,
    "a list of named templates": JSON.stringify({ chat_template: [{ name: "default", template }] }),
    "a JSON string": `${JSON.stringify(template)}\n`,
  })) {
    test(`${name} gives the template`, async () => assert.equal(await read(text), template));
  }

  for (const [text, message] of [
    [" \r\n", /is empty/],
    ["hello world", /has no Jinja tags/],
    ["{{ .System }} {{ .Prompt }}", /never reads the variable messages/],
    [`<!DOCTYPE html><pre>${template}</pre>`, /is a web page/],
    ['{"eos_token": "e"}', /is JSON with no chat_template/],
    [`"chat_template": ${JSON.stringify(template)},`, /broken piece of JSON/],
  ]) {
    test(`a file is refused with ${message}`, () => assert.rejects(read(text), { message }));
  }
});
