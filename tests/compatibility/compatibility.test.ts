// Replays what each release did: its command lines, requests and metrics, and the files that it left on disk.
// record.ts makes a recording from the release's own executable. A recording is never edited.

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { convert, planConversion } from "../../models/convert/convert.ts";
import { ONE_CPU_THREAD, SLOW, suiteServer } from "../support/server.ts";
import { assertKeeps, observe, observeMetrics, observeStart } from "./observe.ts";
import { createStage, readLines, sha256, THREE_MODELS } from "./stage.ts";

const here = fileURLToPath(new URL(".", import.meta.url));
const releases = readdirSync(here).filter((name) => /^\d+\.\d+\.\d+$/.test(name));

function suiteStage() {
  const stage = {};
  before(async () => void Object.assign(stage, await createStage()), SLOW);
  after(() => stage.remove());
  return stage;
}

/** The project commits no weights, so each GGUF is converted again, and must have the bytes that the release wrote. */
async function restoreStore(stage, files) {
  for (const { path, text, link } of files) {
    mkdirSync(dirname(join(stage.root, path)), { recursive: true });
    if (text !== undefined) writeFileSync(join(stage.root, path), stage.fill(text));
    if (link !== undefined) symlinkSync(link, join(stage.root, path));
  }
  for (const { path, sha256: recorded } of files.filter((file) => file.sha256)) {
    const target = join(stage.root, path);
    const { source, overrides } = JSON.parse(readFileSync(join(dirname(target), "about.json"), "utf8"));
    const plan = planConversion(join(stage.root, source.replace("acme/", "")), overrides);
    await convert(plan, ["model.safetensors"], target, () => {});
    assert.equal(sha256(readFileSync(target)), recorded, `the bytes of ${path}`);
  }
}

test("0.1.0 is recorded", () => assert.ok(releases.includes("0.1.0")));

for (const release of releases) {
  const recorded = (name) => join(here, release, name);

  describe(`requests that ${release} answered`, () => {
    const stage = suiteStage();
    const server = suiteServer(() => stage.serve(THREE_MODELS));
    const memory = {};
    for (const [index, { request, answer }] of readLines(recorded("requests.jsonl")).entries()) {
      test(`line ${index + 1}: ${request.method} ${request.path}`, SLOW, async () => {
        assertKeeps(await observe(server, request, memory), answer);
      });
    }

    test("every metric keeps its name, type, labels and buckets", SLOW, async () => {
      const series = new Set(readFileSync(recorded("metrics.txt"), "utf8").trimEnd().split("\n"));
      assert.deepEqual([...series.difference(new Set(await observeMetrics(server)))], []);
    });
  });

  describe(`command lines that ${release} served`, () => {
    const stage = suiteStage();
    for (const [index, { words, start }] of readLines(recorded("command-lines.jsonl")).entries()) {
      test(`line ${index + 1}`, SLOW, async () => assert.deepEqual(await observeStart(stage, words), start));
    }
  });

  describe(`the files that ${release} stored, with no network and no safetensors`, () => {
    const stage = suiteStage();
    before(() => restoreStore(stage, readLines(recorded("store.jsonl"))), SLOW);

    test("an interrupted batch keeps its results and carries on", SLOW, async () => {
      const lines = readFileSync(recorded("batch-output.jsonl"), "utf8").split("\n");
      const output = join(stage.root, "out.jsonl");
      writeFileSync(output, `${lines[1]}\n${lines[0]}\n${lines[2].slice(0, 60)}`);
      const files = ["--input-file", recorded("batch-input.jsonl"), "--output-file", output];
      await stage.run(["run-batch", "acme/qwen3", ...files, ...ONE_CPU_THREAD]);
      // A result that was computed again would have a new request_id.
      assert.deepEqual(readFileSync(output, "utf8").split("\n").slice(0, 2), lines.slice(0, 2));
      const [actual, expected] = [readLines(output), readLines(recorded("batch-output.jsonl"))];
      assertKeeps(actual, expected);
      assert.equal(actual[2].id, expected[2].id);
    });

    for (const { words, request, answer, prints } of readLines(recorded("store-uses.jsonl"))) {
      test(words.join(" "), SLOW, async () => {
        if (prints !== undefined) return assert.equal(await stage.run(words), prints);
        const server = await stage.serve(words);
        assertKeeps(await observe(server, request).finally(server.stop), answer);
      });
    }
  });
}

// The key of a local checkpoint holds its path, so it cannot be recorded. This is how 0.1.0 computed it.
describe("a local checkpoint that 0.1.0 converted", () => {
  const stage = suiteStage();
  const fingerprinted = `config.json hf_quant_config.json tokenizer.json tokenizer_config.json special_tokens_map.json
    model.safetensors.index.json modules.json 1_Pooling/config.json sentence_bert_config.json
    config_sentence_transformers.json model.safetensors`.split(/\s+/);

  for (const quantization of [null, "q8_0"]) {
    test(`is found under its old key, with the quantisation ${quantization}`, SLOW, async () => {
      const source = join(stage.root, "qwen3");
      const stats = fingerprinted.map((file) => statSync(join(source, file), { throwIfNoEntry: false }));
      const revision = sha256(JSON.stringify(stats.map((s) => s && [s.size, Math.floor(s.mtimeMs)]))).slice(0, 40);
      const key = sha256(JSON.stringify([1, source, revision, {}, quantization])).slice(0, 16);
      const path = join(stage.root, `cache/models/qwen3-${key}/model.gguf`);
      mkdirSync(dirname(path), { recursive: true });
      await convert(planConversion(source, {}), ["model.safetensors"], path, () => {});
      const { size: bytes, ino } = statSync(path);
      const about = { format: 1, converter: 1, source, revision, overrides: {}, quantization, notes: [], method: null };
      writeFileSync(join(dirname(path), "about.json"), JSON.stringify({ ...about, pools: false, bytes }));
      assert.equal(await stage.run(["pull", source, "-q", quantization ?? "none"]), `${stage.mask(path)}\n`);
      assert.equal(statSync(path).ino, ino);
    });
  }
});
