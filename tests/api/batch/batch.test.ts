// Reading, running and resuming a batch file, over a fake engine.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { readBatch } from "../../../api/batch/input.ts";
import { BatchOutput } from "../../../api/batch/output.ts";
import { runBatch } from "../../../api/batch/run.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { CHAT, COMPLETIONS, user } from "../../support/wire.ts";

const folder = mkdtempSync(join(tmpdir(), "plumbline-batch-"));
after(() => rmSync(folder, { recursive: true }));

const line = (custom_id, body = { messages: [user("Hi")] }, url = CHAT) =>
  JSON.stringify({ custom_id, method: "POST", url, body });

async function run(input, name, { says, model = "m" } = {}) {
  const { app, engine } = fakeServer(says);
  const lines = readBatch(Buffer.from(input), model);
  const output = new BatchOutput(join(folder, name), lines);
  await runBatch({ app, lines, output, concurrency: 4, signal: new AbortController().signal });
  const text = readFileSync(join(folder, name), "utf8");
  return {
    text,
    results: text
      .split("\n")
      .slice(0, -1)
      .map((result) => JSON.parse(result)),
    ran: engine.sequences.length,
  };
}

test("each line gets its own result, in order, and a bad one fails alone", async () => {
  const lines = [
    line("slow", { messages: [user("Hi")], stream: true }),
    line("quick", { prompt: "a", max_tokens: 1 }, COMPLETIONS),
    "{oops",
    line("slow"),
    line("hot", { messages: [user("Hi")], temperature: "hot" }),
    line("lost", {}, "/v1/images"),
    line("cohere", {}, "/v2/chat"),
    '{"custom_id": "bare"}',
    line("caf\xe9"),
  ];
  const { results } = await run(Buffer.from(lines.join("\n"), "latin1"), "mixed");
  const expected = [
    ["slow", 200, /^$/],
    ["quick", 200, /^$/],
    [null, undefined, /^Line 3: This is not valid JSON/],
    ["slow", undefined, /^Line 4: custom_id: Line 1 already has "slow"/],
    ["hot", 400, /^temperature: /],
    ["lost", 404, /no route "\/v1\/images"/],
    ["cohere", 400, /^messages: /],
    ["bare", undefined, /^Line 8: url: This field is required/],
    [null, undefined, /^Line 9: This is not UTF-8/],
  ];
  assert.deepEqual(
    results.map(({ custom_id, response }) => [custom_id, response?.status_code]),
    expected.map((row) => row.slice(0, 2)),
  );
  for (const [index, { error }] of results.entries()) assert.match(error?.message ?? "", expected[index][2]);
  assert.equal(results[0].response.body.choices[0].message.content, "Fine.");
});

test("a BOM, CRLF and blank lines change nothing", async () => {
  const { results } = await run(`\ufeff${line("é")}\r\n\r\n  \r\n${line("b")}\r\n`, "windows");
  assert.deepEqual(
    results.map(({ custom_id, error }) => [custom_id, error]),
    [
      ["é", null],
      ["b", null],
    ],
  );
});

test("wherever the output was cut, a rerun does only what is missing", async () => {
  const input = [line("a"), line("b")].join("\n");
  const { text } = await run(input, "cut");
  const firstEnd = text.indexOf("\n");
  for (const length of [0, 5, 40, firstEnd, firstEnd + 1, firstEnd + 9, text.length - 2, text.length]) {
    writeFileSync(join(folder, "cut"), text.slice(0, length));
    const { results, ran } = await run(input, "cut");
    assert.deepEqual(
      results.map(({ custom_id }) => custom_id),
      ["a", "b"],
    );
    assert.equal(ran, length === text.length ? 0 : length >= firstEnd ? 1 : 2);
  }
});

test("a rerun repeats what the server failed, what was edited, and all of it for another model", async () => {
  const input = [line("a"), line("b")].join("\n");
  await run(input, "again", { says: [new Error("The engine crashed.")] });
  assert.equal((await run(input, "again")).ran, 2);
  assert.equal((await run([line("a"), line("b", { messages: [user("Ho")] })].join("\n"), "again")).ran, 1);
  assert.equal((await run(input, "again", { model: "other" })).ran, 2);
});

test("a file that holds another batch's results, or anything else, is left alone", async () => {
  const { text } = await run(line("a"), "precious");
  await assert.rejects(run(line("b"), "precious"), /already holds a result for "a"/);
  assert.equal(readFileSync(join(folder, "precious"), "utf8"), text);
  writeFileSync(join(folder, "input"), line("a"));
  await assert.rejects(run(line("a"), "input"), /something other than results/);
});

test("a line's numbers and key order reach the prompt", async () => {
  const written = '{"x": 1.0, "2": 1234567890123456789}';
  const tools = [{ type: "function", function: { name: "f", parameters: { default: "?" } } }];
  const prompts = [];
  const says = ({ prompt }) => prompts.push(String.fromCharCode(...prompt)) && "Fine.";
  await run(line("a", { messages: [user("Hi")], tools }).replace('"?"', written), "exact.jsonl", { says });
  assert.ok(prompts[0].includes(written));
});
