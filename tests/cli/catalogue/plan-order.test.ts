// What an admin's order may load, and with which flags.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import fc from "fast-check";
import { allowedSource } from "../../../cli/catalogue/allowed-source.ts";
import { planOrder } from "../../../cli/catalogue/plan-order.ts";
import { adminFlags } from "../../../cli/flags/admin-flags.ts";
import { parseFlags } from "../../../cli/flags/parser.ts";
import { MemoryLedger } from "../../../cli/startup/memory-ledger.ts";
import { parseModelName } from "../../../models/model-name.ts";
import { EFFORT, SEED } from "../../support/fuzz.ts";

const root = realpathSync(mkdtempSync(join(tmpdir(), "plumbline-orders-")));
after(() => rmSync(root, { recursive: true }));
const folder = join(root, "models");
for (const each of ["models/inner", "models-secret"]) mkdirSync(join(root, each), { recursive: true });
for (const each of ["models/a.gguf", "models-secret/a.gguf"]) writeFileSync(join(root, each), "");
symlinkSync("../models-secret", join(folder, "out"));
symlinkSync("../a.gguf", join(folder, "inner/link.gguf"));
const lists = { folders: [folder], owners: ["team"] };

test("a model is found in a listed folder, or under a listed owner", () => {
  for (const [typed, source] of [
    ["a.gguf", join(folder, "a.gguf")],
    [`${folder}/inner/../a.gguf`, join(folder, "a.gguf")],
    ["inner/link.gguf", join(folder, "inner/link.gguf")],
    ["inner/", join(folder, "inner")],
    ["inner:Q4_K_M", join(folder, "inner:Q4_K_M")],
    ["Team/model:Q8_0", "Team/model:Q8_0"],
    ["https://huggingface.co/team/model", "https://huggingface.co/team/model"],
  ]) {
    assert.equal(allowedSource(typed, lists), source);
  }
});

test("all else is refused, in the same words whether or not it exists", () => {
  const outside = ["../models-secret/a.gguf", `${folder}-secret`, "out", "out/a.gguf", "/absent", "package.json"];
  const words = [...outside, "team", "teams/model", "other/team", "team/../other", "a.gguf/b"].map((typed) => {
    try {
      return assert.fail(allowedSource(typed, lists));
    } catch (error) {
      assert.equal(error.code, "model_not_allowed", error.message);
      return error.message.replace(JSON.stringify(typed), "");
    }
  });
  assert.equal(new Set(words).size, 1);
});

test("a folder of the working directory cannot pass for a listed owner", () => {
  assert.throws(() => allowedSource("tests/cli", { folders: [], owners: ["tests"] }), { code: "model_not_allowed" });
});

test("no spelling leads outside the lists", () => {
  const steps = ["..", ".", "", "out", "inner", "models", "models-secret", "a.gguf", "team", "~", " ", ":q8_0", root];
  const paths = fc.array(fc.constantFrom(...steps), { minLength: 1, maxLength: 5 }).map((parts) => parts.join("/"));
  let passed = 0;
  const staysInside = (typed) => {
    let name = null;
    try {
      name = parseModelName(allowedSource(typed, lists));
    } catch (error) {
      return error.code === "model_not_allowed";
    }
    passed++;
    if (name.kind === "hub") return name.repository.startsWith("team/");
    return `${realpathSync(name.path)}/`.startsWith(`${folder}/`);
  };
  fc.assert(fc.property(paths, staysInside), { seed: SEED, numRuns: 3000 * EFFORT });
  assert.ok(passed > 0);
});

test("the lists are read as people type them", () => {
  const words = ["--allowed-model-owners", "Qwen,unsloth/", "google/*", "--allowed-model-folders", `${folder}/out/`];
  const { values } = parseFlags(adminFlags, words);
  assert.deepEqual(values["allowed-model-owners"].flat(), ["qwen", "unsloth", "google"]);
  assert.deepEqual(values["allowed-model-folders"], [`${folder}-secret`]);
  assert.throws(() => parseFlags(adminFlags, ["--allowed-model-owners", "*"]), /must be owners/);
  assert.throws(() => parseFlags(adminFlags, ["--allowed-model-folders", `${root}/absent`]), /folders that exist/);
});

test("an added model takes the server's limits, and not what describes another model", () => {
  const kept = { threads: 2, "allowed-media-domains": [["example.com"]], "hf-token": "secret" };
  const values = { ...kept, "swap-space": 1, "served-model-name": ["first"], revision: "v1", "chat-template": "x" };
  const perModel = new Map([["team/m", { "chat-template": "own", "max-model-len": 32, "swap-space": 2 }]]);
  const plan = planOrder({ source: "team/m", flags: { max_model_len: "4k" } }, { ...lists, values, perModel });
  assert.deepEqual(plan, {
    source: "team/m",
    names: ["team/m"],
    values: { ...kept, "swap-space": 2, "chat-template": "own", "max-model-len": 4000 },
  });
});

test("an order cannot name a file, a host or another model by a flag", () => {
  const rules = { ...lists, values: {}, perModel: new Map() };
  for (const name of ["chat-template", "lora_modules", "--model", "speculative-config.model", "tokenizer", "chat-t"]) {
    assert.throws(() => planOrder({ source: "team/m", flags: { [name]: "x" } }, rules), /cannot set the flag/);
  }
});

test("memory that an engine may grow into is given to no other, until it is closed", () => {
  let free = 1000;
  const ledger = new MemoryLedger(() => free);
  assert.equal(ledger.left, 1000);
  const giveBack = ledger.promise(600);
  free = 900;
  assert.equal(ledger.left, 400);
  free = 300;
  assert.equal(ledger.left, 300);
  giveBack();
  free = 2000;
  assert.equal(ledger.left, 2000);
});
