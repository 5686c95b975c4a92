// `run-batch` as a command, interrupted and run again.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { ENDLESS, scriptedModel } from "../../support/scripted-model.ts";
import { SLOW, startPlumbline } from "../../support/server.ts";
import { CHAT, until, user } from "../../support/wire.ts";

test("an interrupted batch keeps its results, and the same command carries on", SLOW, async () => {
  const model = await scriptedModel({ greet: "Hello.", endless: ENDLESS });
  const [input, output] = ["in.jsonl", "out.jsonl"].map((name) => join(dirname(model.path), name));
  const line = (custom_id, body) => `${JSON.stringify({ custom_id, method: "POST", url: CHAT, body })}\r\n`;
  const write = (slow) => writeFileSync(input, `\ufeff${line("a", { messages: [user("Hi")] })}${line("b", slow)}{\r\n`);
  const start = (from = input) =>
    startPlumbline(["run-batch", model.path, "-i", from, "-o", output, "--threads", "1", "--device", "cpu"]);
  const results = () =>
    readFileSync(output, { encoding: "utf8", flag: "a+" })
      .split("\n")
      .slice(0, -1)
      .map((text) => JSON.parse(text));
  try {
    write({ messages: [user(model.cue.endless)], n: 128 });
    const first = start();
    await until(() => results().length === 2 || first.child.exitCode !== null);
    // After `child.kill`, Deno reports the signal in place of the status.
    process.kill(first.child.pid, "SIGINT");
    assert.equal(await first.exited, 1);
    assert.match(first.log(), /Interrupted with 2 of 3 requests done, 1 failed/);
    const [kept] = results();

    write({ messages: [user(model.cue.endless)], max_tokens: 3 });
    const second = start();
    assert.equal(await second.exited, 0, second.log());
    assert.deepEqual(results()[0], kept);
    const texts = results().map(
      ({ response, error }) => response?.body.choices[0].message.content ?? error.message.slice(0, 7),
    );
    assert.deepEqual(texts, ["Hello.", "~~~", "Line 3:"]);

    const missing = start(`${input}.absent`);
    assert.equal(await missing.exited, 1);
    assert.match(missing.log(), /^Error: .*no such file.*in\.jsonl\.absent/i);
  } finally {
    model.remove();
  }
});
