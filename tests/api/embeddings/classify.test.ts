// /classify and /pooling, through a real server on tiny models.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertClose, post, refusal, serveWritten } from "../../support/pooling.ts";
import { SLOW, suiteServer } from "../../support/server.ts";
import { POSITIONS, writeTinyBert } from "../../support/tiny-pooling-models.ts";

const input = ["a cat", "the [SEP] dog"];
const LABELS = ["low", "middle", "high"];

describe("a classifier with three labels", () => {
  const write = (folder) => writeTinyBert(folder, { scores: true, config: { id2label: { ...LABELS } } });
  const server = suiteServer(() => serveWritten(write, ["--auto-truncate"]));

  test("gives the softmax of its logits, and names the likeliest", SLOW, async () => {
    const { id, object, data, usage } = await post(server, "/classify", { input });
    assert.match(id, /^classify-/);
    assert.deepEqual([object, usage], ["list", { prompt_tokens: 19, total_tokens: 19 }]);
    const logits = (await post(server, "/classify", { input, use_activation: false })).data;
    for (const [at, { index, label, probs, num_classes }] of data.entries()) {
      const weights = logits[at].probs.map(Math.exp);
      const total = weights.reduce((a, b) => a + b);
      assertClose(
        probs,
        weights.map((weight) => weight / total),
      );
      assert.deepEqual([index, num_classes, label], [at, 3, LABELS[weights.indexOf(Math.max(...weights))]]);
    }
    const pooled = (await post(server, "/pooling", { input })).data;
    assertClose(
      pooled.map(({ data }) => data),
      data.map(({ probs }) => probs),
    );
  });

  test("says which route to use instead", SLOW, async () => {
    const advice = /classifier with 3 labels: use \/classify/;
    assert.match((await refusal(server, "/v1/embeddings", { input })).message, advice);
    assert.match((await refusal(server, "/rerank", { query: "a", documents: input })).message, advice);
    assert.match((await post(server, "/v2/embed", { texts: input }, 400)).message, advice);
    assert.match((await refusal(server, "/pooling", { input, task: "embed" })).message, /Send classify\./);
    assert.equal((await refusal(server, "/pooling", { input, dimensions: 2 })).param, "dimensions");
    assert.equal((await refusal(server, "/classify", { input, messages: [{}] })).param, "messages");
  });

  test("with --auto-truncate, cuts a long text as a request could ask", SLOW, async () => {
    const long = { input: `${"a b ".repeat(POSITIONS)}z` };
    const [cut, asked] = await Promise.all(
      [long, { ...long, truncate_prompt_tokens: -1 }].map((body) => post(server, "/classify", body)),
    );
    assert.equal(cut.usage.prompt_tokens, POSITIONS);
    assertClose(cut.data[0].probs, asked.data[0].probs);
    assert.equal((await post(server, "/classify", { ...long, truncate_prompt_tokens: 9 })).usage.prompt_tokens, 9);
  });
});
