// `--runner`, `--convert` and `--pooler-config`. tests/oracle/pooling.test.ts compares the vectors with Transformers'.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { modelFlags } from "../../../cli/flags/model-flags.ts";
import { parseFlags } from "../../../cli/flags/parser.ts";
import { fetchModel, warnings } from "../../../cli/startup/fetch-model.ts";
import { refuses, sandboxTest } from "../../support/sandbox.ts";

const parse = (line) => parseFlags(modelFlags, line.split(" ")).values;
const fetched = (source, line) => fetchModel({ source, names: [], values: parse(line) });
async function pooled(source, line) {
  const { reads, streams, activates } = (await fetched(source, line)).pooling;
  return [reads, streams, activates];
}

sandboxTest("a language model embeds as its files or the flags say, from the same conversion", async (box) => {
  const { folder } = box.checkpoint();
  const { path } = await fetched(folder, "--convert none");
  assert.equal((await fetched(folder, "--convert embed")).path, path);
  assert.deepEqual(await pooled(path, "--runner pooling"), ["last", true, true]);
  const config = '--pooler-config {"pooling_type":"MEAN","use_activation":false}';
  assert.deepEqual(await pooled(folder, `--convert embed ${config}`), ["mean", false, false]);
  await refuses(fetched(folder, "--convert classify"), /--convert classify does not suit .* generates text/);
  await refuses(
    fetched(folder, "--convert embed --hf-overrides.use_bidirectional_attention true"),
    /attends in both directions/,
  );

  mkdirSync(join(folder, "1_Pooling"));
  writeFileSync(join(folder, "1_Pooling/config.json"), '{"pooling_mode_mean_tokens": true}');
  writeFileSync(join(folder, "modules.json"), '[{"type": "models.Pooling", "path": "1_Pooling"}]');
  assert.deepEqual(await pooled(folder, "--convert embed"), ["mean", false, false]);
  assert.deepEqual(await pooled(folder, "--pooler-config.seq_pooling_type LAST"), ["last", true, false]);
});

sandboxTest("an architecture whose states were never compared is refused", async (box) => {
  await refuses(fetched(box.checkpoint("gpt-oss").folder, "--convert embed"), /cannot be made an embedder/);
});

test("a key of --pooler-config that would change results is refused with advice", () => {
  assert.throws(() => parse("--pooler-config.dimensions 8"), /dimensions is not supported\. Set dimensions in the/);
  assert.throws(() => parse("--pooler-config.pooling_type MAX"), /must be MEAN, CLS, LAST or ALL, not "MAX"/);
  const defaults = '--pooler-config {"task":"embed","dimensions":null,"tok_pooling_type":"ALL"}';
  assert.match(warnings(parse(defaults)).join(), /^--pooler-config: "task" has no effect[^,]*$/);
});
