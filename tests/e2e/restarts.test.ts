// A restarted engine has the same weights, whatever has happened to their files, or the server says why there is none.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync, renameSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { plumbline, sandboxTest } from "../support/sandbox.ts";
import { engineOf, SLOW, startServer } from "../support/server.ts";
import { splitGguf } from "../support/split-gguf.ts";
import { writeTinyGguf } from "../support/tiny-checkpoint.ts";
import { COMPLETIONS, post, postJson, until } from "../support/wire.ts";

const REQUEST = { prompt: "A prompt of some length", temperature: 0, max_tokens: 16 };
const say = async (server) => (await postJson(server, COMPLETIONS, REQUEST)).choices[0].text;
const model = (box, seed) => writeTinyGguf(join(box.root, `${seed}`), "qwen3", { seed });

/** Serves a model, does something to its files, and kills the engine. `check` gets the answer from before. */
async function afterCrash(source, meddle, check) {
  const server = await startServer(source);
  try {
    const before = await say(server);
    await meddle();
    process.kill(engineOf(server), "SIGKILL");
    await check(server, before);
  } finally {
    await server.stop();
  }
}

async function answersAlike(server, before) {
  assert.equal(await say(server), before);
  assert.match(server.log(), /Starting another\.\nRunning on the CPU.*The engine is running again/s);
}

const slowTest = (name, body) => sandboxTest(name, body, SLOW);

slowTest("another file at the model's path is not loaded", async (box) => {
  const [path, other] = [await model(box, 1), await model(box, 2)];
  await afterCrash(path, () => renameSync(other, path), answersAlike);
});

slowTest("a split model comes back after all its parts are removed", async (box) => {
  const parts = await splitGguf(await model(box, 1), 30);
  await afterCrash(parts[0], () => parts.map((part) => rmSync(part)), answersAlike);
});

slowTest("a converted copy outlasts a new conversion, and the removal of the whole cache", async (box) => {
  const { folder } = box.checkpoint();
  const meddle = async () => {
    utimesSync(join(folder, "config.json"), 1, 1);
    assert.equal((await plumbline(["pull", folder]).done).status, 0);
    rmSync(process.env.PLUMBLINE_CACHE, { recursive: true });
  };
  await afterCrash(folder, meddle, answersAlike);
});

slowTest("a file that was written over is refused, once and in plain words", async (box) => {
  const [path, other] = [await model(box, 1), await model(box, 2)];
  await afterCrash(
    path,
    () => copyFileSync(other, path),
    async (server) => {
      assert.ok((await post(server, COMPLETIONS, REQUEST)).status >= 500);
      assert.equal((await server.fetch("/health")).status, 503);
      assert.equal(server.log().match(/qwen3\.gguf was written to after the server opened it/g).length, 1);
    },
  );
});

slowTest("an engine that hangs while it loads again is replaced", async (box) => {
  const server = await startServer(await model(box, 1));
  try {
    const [before, first] = [await say(server), engineOf(server)];
    process.kill(first, "SIGKILL");
    await until(() => ![0, first].includes(engineOf(server)));
    // A child that is stopped before it has started its program would stop its parent too.
    await until(() => readFileSync(`/proc/${engineOf(server)}/cmdline`, "utf8").includes("__engine"));
    process.kill(engineOf(server), "SIGSTOP");
    assert.equal(await say(server), before);
    assert.match(server.log(), /stopped with no sign of progress/);
  } finally {
    await server.stop();
  }
});
