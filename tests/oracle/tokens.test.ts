// Token ids against the `tokenizers` library, for every kind of tokenizer that converts, on a corpus of awkward text.

import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { openVocabulary } from "../../engine/tokenizer/gguf-vocabulary.ts";
import { buildFolder } from "../../ffi/build/steps.ts";
import { mapTokenizer } from "../../models/convert/tokenizer/map-tokenizer.ts";
import { JsonFields } from "../../models/files/json-fields.ts";
import { writeGguf } from "../../models/gguf/write.ts";
import { EFFORT, SEED } from "../support/fuzz.ts";
import { needsPython, python, skipUnless } from "../support/needs.ts";
import { scratchFiles } from "../support/scratch.ts";
import { needsSmolLM, SMOLLM } from "../support/smollm.ts";

/** Mistral's and Meta's own packages, which hold their vocabularies. pip fetches only what the folder lacks. */
function needsPackages() {
  const folder = join(buildFolder, "vocabularies");
  const words = ["-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", folder];
  const download = (...more) =>
    spawnSync(python, [...words, ...more, "mistral-common==1.13.1", "llama-models==0.3.0"]).status === 0;
  return skipUnless(download("--no-index", "--find-links", folder) || download(), "two packages from PyPI");
}

const skip = needsPython();
// Where one model can be had from the hub, so can the others.
const skipHub = skip || (await needsSmolLM());
const SOURCES = {
  pairs: {
    skip,
    kinds: ["gpt2", "smollm", "llama3", "dbrx", "qwen2", "qwen3.5", "tekken", "o200k", "nfkc", "kimi", "deepseek-v3"],
  },
  trained: { skip, kinds: ["llama2", "mistral", "metaspace", "gemma"] },
  unigram: { skip: skipHub, kinds: EFFORT > 1 ? ["collapse", "split", "trim", "keep"] : ["collapse"] },
  published: {
    skip: skip || needsPackages(),
    kinds: ["tekken", "o200k", "llama3", "mistral", ...(EFFORT > 1 ? ["kimi"] : [])],
  },
  hub: {
    skip: skipHub,
    kinds: [
      SMOLLM,
      "openai-community/gpt2",
      "sentence-transformers/all-MiniLM-L6-v2",
      "google-bert/bert-base-multilingual-cased",
    ],
  },
};
if (EFFORT > 1) {
  SOURCES.pairs.kinds.push("cl100k");
  SOURCES.hub.kinds.push(
    "HuggingFaceTB/SmolLM3-3B",
    "allenai/OLMo-2-0425-1B-Instruct",
    "ibm-granite/granite-3.1-1b-a400m-instruct",
    "ibm-granite/granite-4.0-350m",
  );
}
const cases = Object.entries(SOURCES).flatMap(([source, { skip, kinds }]) =>
  kinds.map((kind) => ({ name: `${source}/${kind}`, skip })),
);

const root = scratchFiles()("tokenizers");
let written = null;
function writeAnswers() {
  const script = fileURLToPath(new URL("tokens.py", import.meta.url));
  const names = cases.filter(({ skip }) => !skip).map(({ name }) => name);
  const env = { ...process.env, HF_HUB_DISABLE_TELEMETRY: "1" };
  const count = `${Math.ceil(2000 * EFFORT)}`;
  written ??= promisify(execFile)(python, ["-B", script, root, `${SEED}`, count, ...names], { env });
  return written;
}

for (const { name, skip } of cases) {
  test(`${name} gives the library's tokens`, { skip, timeout: 600_000 * Math.max(1, EFFORT) }, async () => {
    await writeAnswers();
    const folder = join(root, name);
    const { size, texts, tokens } = JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));
    const { metadata } = mapTokenizer(folder, new JsonFields({ vocab_size: size, eos_token_id: 0 }, "the test"));
    await writeGguf(join(folder, "model.gguf"), { "general.architecture": "llama", ...metadata }, []);
    const vocabulary = openVocabulary(join(folder, "model.gguf"), () => false);
    const differences = texts.flatMap((text, index) => {
      const [ours, theirs] = [vocabulary.encode([{ text, trusted: true }]), tokens[index]];
      const at = [...theirs, undefined].findIndex((token, place) => token !== ours[place]);
      const near = (list) =>
        list.slice(Math.max(0, at - 2), at + 4).map((token) => metadata["tokenizer.ggml.tokens"][token]);
      return at < 0 ? [] : [{ text: text.slice(0, 60), at, ours: near(ours), theirs: near(theirs) }];
    });
    assert.equal(differences.length, 0, `${differences.length} differ: ${JSON.stringify(differences.slice(0, 4))}`);
  });
}
