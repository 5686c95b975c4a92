// Parsing command lines and config files as vLLM does.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { readSettings, serveFlags } from "../../../cli/commands/serve.ts";
import { parseFlags } from "../../../cli/flags/parser.ts";
import { accessOf } from "../../../cli/startup/access.ts";
import { gpuShares, planModels } from "../../../cli/startup/model-plan.ts";
import { SetupError } from "../../../common/setup-error.ts";
import { admitted } from "../../support/keys.ts";
import { scratchFiles } from "../../support/scratch.ts";

const parse = (line) => parseFlags(serveFlags, line.split(" "));
const access = (line, env = {}) => accessOf(parse(line).values, env);

describe("flags", () => {
  const file = scratchFiles();

  for (const [line, values] of [
    ["--max_model_len=32k -tp 2 --port 1 --port 2", { "max-model-len": 32_000, "tensor-parallel-size": 2, port: 2 }],
    ["--no-enable-prefix-caching --max-model-len -1", { "enable-prefix-caching": false, "max-model-len": undefined }],
    ["--max-loras 2 --no-max-loras --no-lora-modules --no-lora-dtype", {}],
    [
      '--lora-modules a=b=c {"name":"d","path":"e","base_model_name":"f"}',
      {
        "lora-modules": [
          { name: "a", path: "b=c", base: undefined },
          { name: "d", path: "e", base: "f" },
        ],
      },
    ],
    ["--served-model-name a b  --no-enable-lora", { "served-model-name": ["a", "b"], "enable-lora": false }],
    [
      "-O3 -cc.pass_config.fuse=True",
      { "optimization-level": "3", "compilation-config": '{"pass_config":{"fuse":true}}' },
    ],
    [
      '--hf-overrides {"a":{"b":1}} --hf_overrides.a.c_d False --hf-overrides.e+=1,x --hf-overrides.e+ 2',
      { "hf-overrides": { a: { b: 1, c_d: false }, e: [1, "x", 2] } },
    ],
    ["--hf-overrides.__proto__.x=1", { "hf-overrides": JSON.parse('{"__proto__": {"x": 1}}') }],
  ]) {
    test(line, () => assert.deepEqual(parse(`model ${line}`), { values, operands: ["model"] }));
  }

  for (const [line, message] of [
    ["--max-model-length 8", /Did you mean --max-model-len\?/],
    ["--apikey=secret", /^Unknown flag --apikey\. Did you mean --api-key\? See --help\.$/],
    ["--default_mm_loras x", /--default-mm-loras is not supported\. Merge/],
    ["--lora_modules a", /--lora-modules must be NAME=PATH/],
    ["--port", /--port needs a value/],
    ["--port 70000", /from 0 to 65535, not "70000"/],
    ["--port.a 1", /--port does not take JSON/],
    ["--enforce-eager=1", /takes no value/],
    ["--override-generation-config.max_new_tokens 0", /max_new_tokens must be a whole number from 1/],
    ["--allowed-origins localhost:3000", /such as http:\/\/localhost:3000/],
    ["--api-key “secret”", /^(?!.*secret).*not printable ASCII/],
    ["--api-key=", /--api-key is empty/],
    ["--api-key-file absent", /--api-key-file must name a UTF-8 file.*ENOENT/],
  ]) {
    test(`${line} is refused`, () => assert.throws(() => parse(line), { message }));
  }

  test("any command line is read, or refused with a setup error", { timeout: 60_000 }, () => {
    const name = fc.constantFrom(...Object.keys(serveFlags), "__proto__", "constructor");
    // Values have no slash, so a flag that reads a file looks only in the working folder.
    const value = fc
      .oneof(fc.json({ maxDepth: 2 }), fc.string(), fc.nat().map(String))
      .filter((text) => !text.includes("/"));
    const flag = fc.tuple(fc.constantFrom("--", "--no-"), name, fc.constantFrom("", "", "=", ".a", ".a.b+=1"));
    const word = fc.oneof(
      value,
      flag.map((parts) => parts.join("")),
    );
    const property = fc.property(fc.array(word, { maxLength: 4 }), (words) => {
      try {
        for (const key of Object.keys(parseFlags(serveFlags, words).values)) assert.ok(Object.hasOwn(serveFlags, key));
      } catch (error) {
        if (!(error instanceof SetupError)) throw error;
      }
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  test("a config file, dashes, underscores and equals signs all mean the same", async () => {
    const settings = fc.record(
      {
        "max-num-seqs": fc.integer({ min: 1, max: 999 }),
        "gpu-memory-utilization": fc.integer({ min: 1, max: 100 }).map((percent) => percent / 100),
        "served-model-name": fc.array(fc.stringMatching(/^\w[\w./=-]*$/), { minLength: 1 }),
        "enable-prefix-caching": fc.boolean(),
        "hf-overrides": fc.dictionary(fc.stringMatching(/^[a-z]+$/), fc.integer(), { noNullPrototype: true }),
      },
      { requiredKeys: [], noNullPrototype: true },
    );
    const property = fc.asyncProperty(settings, fc.boolean(), fc.boolean(), async (values, underscores, joined) => {
      const words = Object.entries(values).flatMap(([key, value]) => {
        const name = underscores ? key.replaceAll("-", "_") : key;
        if (typeof value === "boolean") return `--${value ? "" : "no-"}${name}`;
        const [first, ...rest] = Array.isArray(value) ? value : [JSON.stringify(value)];
        return joined ? [`--${name}=${first}`, ...rest] : [`--${name}`, first, ...rest];
      });
      assert.deepEqual(parseFlags(serveFlags, words).values, values);
      const config = JSON.stringify(values);
      assert.deepEqual((await readSettings(["--config", file("any.yaml", config)])).values, { ...values, config });
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test("the command line overrides a config file, model included", async () => {
    const path = file("c.yaml", "model: [a, b]\nport: 1\nhost: h # why\nno-enable-prefix-caching: yes\nrevision:\n");
    const { values, operands } = await readSettings(["--port", "2", "--config", path]);
    assert.deepEqual(
      [operands, values.port, values.host, values["enable-prefix-caching"]],
      [["a", "b"], 2, "h", false],
    );
    assert.deepEqual((await readSettings(["c", "--config", path])).operands, ["c"]);
  });

  for (const [text, message] of [
    ['port: 1\napi-key: "secret', /^(?!.*secret)--config is not valid YAML: \w+ on line 2\./],
    ["api-key: *secret", /^(?!.*secret)--config is not valid YAML/],
    ["prot: 1", /In --config, line 1: Unknown flag --prot\. Did you mean --port\?/],
    ["port: [1, 2]", /one value has a list/],
    ["- port", /must map flags to values/],
  ]) {
    test(`a config of ${JSON.stringify(text)} is refused`, () =>
      assert.rejects(readSettings(["--config", file("bad.yaml", text)]), { message }));
  }

  test("keys come from flags and a file, and otherwise from the environment", () => {
    const env = { VLLM_API_KEY: "e" };
    const keys = file("keys", "\ufeffb\r\n\r\n# old\r\n c \r\n");
    assert.deepEqual(admitted(access(`--api-key a --api-key-file ${keys}`, env).keys, [..."abcde"]), ["a", "b", "c"]);
    assert.deepEqual(admitted(access("", env).keys, [..."abcde"]), ["e"]);
    assert.throws(() => access(`--api-key-file ${file("none", "\n")}`, env), /holds no key/);
    assert.throws(() => access("", { VLLM_API_KEY: " " }), /VLLM_API_KEY is empty/);
  });

  test("host names are checked on a loopback port with no key, and origins are read as people type them", () => {
    const lines = ["", "--host [::1]", "--api-key k", "--host 0.0.0.0", "--uds s", "--allowed-hosts A.test:80,b"];
    assert.deepEqual(
      lines.map((line) => access(line).browsers.hosts),
      [[], [], ["*"], ["*"], ["*"], ["a.test", "b"]],
    );
    assert.deepEqual(
      lines.filter((line) => access(line).exposed),
      ["--host 0.0.0.0"],
    );
    const { origins } = access('--allowed-origins ["https://A.test:443/","*"] app://one').browsers;
    assert.deepEqual(origins, ["https://a.test", "*", "app://one"]);
  });

  test("several models have distinct names, and leave each other room on a GPU", () => {
    const names = (...inputs) => planModels(...inputs).map((plan) => plan.names);
    assert.deepEqual(names(["a"], { "served-model-name": ["x", "y"] }), [["x", "y"]]);
    assert.deepEqual(names(["a", "b"], {}, { b: { served_model_name: ["x", "y"] } }), [["a"], ["x", "y"]]);
    assert.throws(() => names(["a", "b"], { "served-model-name": ["x"] }), /one name for each of the 2 models/);
    assert.throws(() => names(["a", "a"], {}), /Two models are named a/);
    assert.throws(() => names(["org/a"], {}, { "org/b": {} }), /Did you mean org\/a/);
    assert.deepEqual([gpuShares([5]), gpuShares([5, 5])], [[undefined], [0.45, undefined]]);
    assert.equal(gpuShares([30_000, 100])[0].toFixed(2), "0.82");
  });
});
