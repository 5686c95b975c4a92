// The input worker threads.

import assert from "node:assert/strict";
import { test } from "node:test";
import { InputWorkers } from "../../../engine/inputs/input-workers.ts";
import { PromptTooLong } from "../../../engine/inputs/prompt-too-long.ts";
import { openVocabulary } from "../../../engine/tokenizer/gguf-vocabulary.ts";
import { scriptedModel } from "../../support/scripted-model.ts";
import { SLOW } from "../../support/server.ts";

const caller = { client: "a", signal: new AbortController().signal };
const toolChoice = { mode: "auto", parallel: true };
const asking = (text) => ({
  messages: [{ role: "user", text }],
  tools: [],
  toolChoice,
  // A template may take more steps on a larger request.
  templateArguments: text === "slow" ? { ballast: Array(20_000).fill(0) } : {},
  ending: "open",
});

/** Its template echoes the message, after 400 million turns of a loop if that is "slow". */
async function withPool(body) {
  const template = `{% if messages[-1].content == 'slow' %}{% for a in range(20000) %}{% for b in range(20000) %}{% endfor %}{% endfor %}{% endif %}{% for m in messages %}{{ m.content }}{% endfor %}`;
  const model = await scriptedModel({ any: "" });
  const chat = { template, defaultTemplateArguments: {}, toolStrictLevel: "auto" };
  const pool = new InputWorkers({ vocabulary: openVocabulary(model.path, () => true).shared, chat });
  try {
    await body(pool);
  } finally {
    await pool.close();
    model.remove();
  }
}

test("a prompt that is slow to prepare holds up no other, and closing rejects it", SLOW, () =>
  withPool(async (pool) => {
    const slow = assert.rejects(pool.run("tokenizeChat", [asking("slow")], caller), /shutting down/);
    assert.deepEqual((await pool.run("tokenizeChat", [asking("ab")], caller)).runs, [Uint16Array.of(97, 98)]);
    await pool.close();
    await slow;
  }),
);

test("refusals keep their class and their fields between threads", SLOW, () =>
  withPool(async (pool) => {
    await assert.rejects(pool.run("prepareChat", [asking("x".repeat(1_000_000)), 10], caller), PromptTooLong);
    await assert.rejects(pool.run("rawGrammar", [{ kind: "regex", pattern: "(" }], caller), { field: ["format"] });
  }),
);

test("work whose client has left is dropped from the queue", SLOW, () =>
  withPool(async (pool) => {
    await assert.rejects(pool.run("tokenizeChat", [asking("slow")], { client: "a", signal: AbortSignal.abort() }), {
      name: "AbortError",
    });
  }),
);

test("counting never takes the threads that generation needs, and abandoned work gives its thread up", SLOW, () =>
  withPool(async (pool) => {
    const leaving = new AbortController();
    const slow = Array.from({ length: 6 }, (_, n) =>
      assert.rejects(pool.run("tokenizeChat", [asking("slow")], { client: `${n}`, signal: leaving.signal }), {
        name: "AbortError",
      }),
    );
    assert.deepEqual((await pool.run("prepareChat", [asking("ab"), 10], caller)).prompt, Int32Array.of(97, 98));
    leaving.abort();
    await Promise.all(slow);
    assert.equal((await pool.run("tokenizeText", ["abc", false], caller)).length, 3);
  }),
);
