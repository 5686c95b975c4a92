// Signals that come before the server listens, to a container's first process, and from a terminal that closes.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { ggufBytes } from "../../support/gguf-bytes.ts";
import { plumbline, sandboxTest, tree } from "../../support/sandbox.ts";
import { ENDLESS, scriptedModel } from "../../support/scripted-model.ts";
import { ONE_CPU_THREAD } from "../../support/server.ts";
import { CHAT, foldChat, parseEvents, post, until, user } from "../../support/wire.ts";

const childOf = (pid) => Number(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"));
const AS_INIT = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"];
const needsNamespace = {
  skip: spawnSync(AS_INIT[0], [...AS_INIT.slice(1), "true"]).status !== 0 && "this user may not make a PID namespace",
};

sandboxTest(
  "a container's first process stops in the middle of a download, or of a conversion",
  async (box) => {
    box.hub.publish("org/m", { "m.gguf": await ggufBytes(box.root, "m") });
    box.hub.tamper = () => true;
    const { folder } = box.checkpoint("qwen3", { config: { num_hidden_layers: 200 } });
    for (const [model, signal, status] of [
      ["org/m", "SIGTERM", 143],
      ["org/m", "SIGINT", 130],
      [folder, "SIGTERM", 143],
    ]) {
      box.hub.requests.length = 0;
      const run = plumbline(["serve", model, "--port", "0"], AS_INIT);
      await until(() => box.hub.fetched().length > 0 || run.output.stderr.includes("Converting"));
      process.kill(childOf(run.child.pid), signal);
      assert.equal((await run.done).status, status, run.output.stderr);
      assert.doesNotMatch(run.output.stderr, /Waiting for another process/);
    }
    assert.deepEqual(tree(box.converted), []);
  },
  needsNamespace,
);

for (const [name, wrapper] of [
  ["SIGHUP to the server and its engine lets a stream finish", []],
  ["under nohup, SIGHUP does nothing", ["nohup"]],
]) {
  sandboxTest(name, async () => {
    const model = await scriptedModel({ endless: ENDLESS });
    const { child, output, done } = plumbline(["serve", model.path, "--port", "0", ...ONE_CPU_THREAD], wrapper);
    try {
      await until(() => / at http\S+\n/.test(output.stderr));
      const server = { fetch: (path, init) => fetch(output.stderr.match(/http\S+/) + path, init) };
      const response = await post(server, CHAT, {
        messages: [user(model.cue.endless)],
        stream: true,
        max_tokens: 3000,
      });
      for (const pid of [childOf(child.pid), child.pid]) process.kill(pid, "SIGHUP");
      assert.equal(foldChat(parseEvents(await response.text())).choices[0].message.content, "~".repeat(3000));
      if (wrapper.length > 0) assert.equal((await server.fetch("/health")).status, 200);
      else assert.equal((await done).status, 0);
      assert.equal(output.stderr.includes("Stopping"), wrapper.length === 0);
      assert.doesNotMatch(output.stderr, /engine stopped/);
    } finally {
      child.kill("SIGKILL");
      model.remove();
    }
  });
}
