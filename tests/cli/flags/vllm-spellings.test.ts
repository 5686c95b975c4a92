// Every flag of `vllm serve`, in every spelling, works, warns or is refused with advice.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { readSettings, serveFlags } from "../../../cli/commands/serve.ts";
import { flagGroups } from "../../../cli/commands/serve-help.ts";
import { parseFlags } from "../../../cli/flags/parser.ts";
import { refusedFlags } from "../../../cli/flags/refused-flags.ts";
import { isVllms, lookUp, spellingsOf } from "../../../cli/flags/spellings.ts";
import { ignoredFlags } from "../../../cli/flags/vllm-flags.ts";
import { engineSettings } from "../../../cli/startup/engine-settings.ts";
import { warnings } from "../../../cli/startup/fetch-model.ts";
import { speculativeSettings } from "../../../cli/startup/resolve-speculation.ts";
import { scratchFiles } from "../../support/scratch.ts";

const VLLM = readFileSync(new URL("vllm-spellings.txt", import.meta.url), "utf8")
  .split("\n")
  .filter((line) => /^\w/.test(line))
  .map((line) => line.split(" "))
  .map(([takes, ...spellings]) => ({ takes, spellings, name: spellings[0].slice(2) }));
/** Once a flag of its own, with a `--no-` form that still has to start. */
const LOG_OFF = "disable-log-requests";

const parse = (line) => parseFlags(serveFlags, line.split(" ")).values;
const ours = spellingsOf(serveFlags);

describe("vLLM's flags", () => {
  const file = scratchFiles();

  test("each is in one table, and takes as many values as in vLLM", () => {
    assert.equal(VLLM.length, 340);
    const tables = [...Object.values(flagGroups), ignoredFlags, refusedFlags, { help: true }];
    for (const { name, takes } of VLLM) {
      assert.equal(tables.filter((table) => name in table).length, 1, name);
      const { kind, standsAlone } = serveFlags[name];
      const own = standsAlone ? "optional" : ({ value: "one", list: "many" }[kind] ?? "none");
      // Ours also takes origins as separate words.
      assert.equal(own, name === "allowed-origins" ? "many" : takes, name);
    }
    const marked = Object.entries(serveFlags).filter(([name, flag]) => isVllms({ name, flag }) && name !== LOG_OFF);
    assert.deepEqual(marked.map(([name]) => name).sort(), VLLM.map(({ name }) => name).sort());
  });

  test("every spelling, and every prefix that argparse takes, names the same flag here", () => {
    const all = VLLM.flatMap(({ name, spellings }) =>
      spellings.map((spelling) => ({ name: spelling === `--${LOG_OFF}` ? LOG_OFF : name, spelling })),
    );
    for (const { name, spelling } of all) {
      const isOn = !/^--(no|enable|disable)-/.test(spelling) || spelling === `--${name}`;
      const rivals = all.filter((other) => other.spelling !== spelling);
      for (let word = spelling; word === spelling || !rivals.some((other) => other.spelling.startsWith(word)); ) {
        for (const typed of [word, word.replace(/(?<=\w)-/g, "_")]) {
          const found = lookUp(ours, typed);
          assert.deepEqual([typed, found?.name, found?.isOn], [typed, name, isOn]);
        }
        word = word.slice(0, -1);
      }
    }
  });

  test("an ignored flag warns, and a refused one stops with its advice", () => {
    const lineOf = (name, { value }) => `--${name}${value ? (value === "JSON" ? ".key=7" : "=7") : ""}`;
    for (const [name, flag] of Object.entries(ignoredFlags)) {
      assert.deepEqual(warnings(parse(lineOf(name, flag))), [
        `--${name} has no effect${flag.help && `. ${flag.help}`}`,
      ]);
    }
    for (const [name, flag] of Object.entries(refusedFlags)) {
      assert.throws(() => parse(lineOf(name, flag)), { message: `--${name} is not supported. ${flag.help}.` });
      assert.deepEqual(warnings(parse(`--no-${name}`)), []);
    }
  });

  test("a refused flag passes at vLLM's default", () => {
    const line =
      "-n 1 -r0 --logprobs-mode raw_logprobs --response-role=assistant --ssl-cert-reqs 0 --worker-cls auto " +
      "--root-path= --tool-server None --kv-transfer-config {} --headless --no-headless --enable-sliding-window";
    assert.deepEqual(warnings(parse(line)), []);
  });

  for (const [line, values] of [
    [
      "--tensor-parallel 4 --device-memory-utilization .5",
      { "tensor-parallel-size": 4, "gpu-memory-utilization": 0.5 },
    ],
    ["--device cpu --disable-prefix-caching", { device: "cpu", "enable-prefix-caching": false }],
    ["--hf-token --max-model-len 32_768", { "hf-token": true, "max-model-len": 32_768 }],
    [
      "--hf-token --hf-token a -qawq -Odecode",
      { "hf-token": "a", quantization: "awq", "optimization-level": "decode" },
    ],
    ["-q awq -q None --reasoning-parser none", { quantization: undefined, "reasoning-parser": undefined }],
    ["--api-key None --help=all", { "api-key": ["None"], help: true }],
    ["--hf-over.a 2k --max-num-batched-tokens 1.1k", { "hf-overrides": { a: 2000 }, "max-num-batched-tokens": 1100 }],
    ["--log-level WARNING", { "log-level": "WARNING", "disable-uvicorn-access-log": true }],
    ["--logging-config.formatter json", { "logging-config": { formatter: "json" }, "log-format": "json" }],
  ]) {
    test(line, () => assert.deepEqual(parse(line), values));
  }

  test("a config file takes the same spellings", async () => {
    const text =
      "served_model: [a, b]\ndisable-prefix-caching: true\nhf-token: true\nnnodes: 1\nroot-path: false\napi-k:\n";
    const { values, blanks } = await readSettings(["--config", file("c.yaml", text)]);
    assert.deepEqual(
      [values["served-model-name"], values["enable-prefix-caching"], values["hf-token"], [...blanks.keys()]],
      [["a", "b"], false, true, ["api-key"]],
    );
  });

  for (const [word, message] of [
    ["--max-num", /It is the start of --max-num-queued-reqs, .*Write the whole name\.$/],
    ["--max-modle-len", /Did you mean --max-model-len\?/],
    ["-quantization", /Did you mean --quantization\?/],
    ["--thread", /Did you mean --threads\?/],
    ["--enforce-eagre", /^Unknown flag --enforce-eagre\. See --help\.$/],
    ["--omni", /^Unknown flag --omni\. See --help\.$/],
    ["--spam-tokenz", /^Unknown flag --spam-tokenz\. See --help\.$/],
  ]) {
    test(`${word} is unknown`, () => assert.throws(() => parse(word), { message }));
  }

  test("flags that stand for others reach the engine", () => {
    const line = "--max-num-seqs 9 --max-num-active-seqs 4 --max-num-scheduled-tokens 1K --kv-cache-dtype nvfp4";
    const { sequences, batchTokens, cacheType } = engineSettings({}, parse(line), {});
    assert.deepEqual([sequences, batchTokens, cacheType], [4, 1024, "q8_0"]);
    assert.match(warnings(parse(`${line} --log-level DEBUG`)).join(), /nvfp4 is q8_0.*"DEBUG" has no effect/);
    const drafted = speculativeSettings(parse("--spec-model org/small --spec-tokens 3 -sc.prompt-lookup-max 5"));
    assert.deepEqual(
      [drafted.draftModel.name, drafted.speculation.tokens, drafted.speculation.longestMatch, drafted.warnings],
      ["org/small", 3, 5, []],
    );
    assert.equal(speculativeSettings(parse("--spec-method mtp")).speculation.head, true);
  });
});
