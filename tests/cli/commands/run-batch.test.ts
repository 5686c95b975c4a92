// `run-batch` as a command, interrupted and run again.

import assert from "node:assert/strict";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { plumbline } from "../../support/sandbox.ts";
import { ENDLESS, scriptedModel } from "../../support/scripted-model.ts";
import { ONE_CPU_THREAD, SLOW, startPlumbline } from "../../support/server.ts";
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

test("an output that is the input, or that fills its disk, is refused in one line", SLOW, async () => {
  const model = await scriptedModel({ greet: "Hello." });
  const [input, link, output] = ["in", "link", "out"].map((name) => join(dirname(model.path), name));
  const line = (_, id) => JSON.stringify({ custom_id: `${id}`, url: CHAT, body: { messages: [user("Hi")] } });
  const run = (to, wrapper) => plumbline(["run-batch", model.path, "-i", input, "-o", to, ...ONE_CPU_THREAD], wrapper);
  try {
    writeFileSync(input, Array.from({ length: 300 }, line).join("\n"));
    symlinkSync(input, link);
    assert.match((await run(link).done).stderr, /^Error: -i and -o are the same file.*\n$/);
    // A limit on file size fails a write as a full disk does.
    const { status, stderr } = await run(output, ["sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh"]).done;
    assert.equal(status, 1);
    assert.match(stderr, /sequences at once\nError: .*the disk's free space\.\n$/);
  } finally {
    model.remove();
  }
});
