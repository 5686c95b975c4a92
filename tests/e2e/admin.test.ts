// Models are added and removed while the server runs, and unloaded while they are idle.

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sandboxTest } from "../support/sandbox.ts";
import { ONE_CPU_THREAD, SLOW, startPlumbline, startServer, whenServing } from "../support/server.ts";
import { writeTinyGguf } from "../support/tiny-checkpoint.ts";
import { writeTinyBert } from "../support/tiny-pooling-models.ts";
import { COMPLETIONS, post, postJson, postStream, until } from "../support/wire.ts";

const MODELS = "/admin/models";
const REQUEST = { prompt: "A prompt of some length", temperature: 0, max_tokens: 16, ignore_eos: true };
const say = async (server, model) => (await postJson(server, COMPLETIONS, { ...REQUEST, model })).choices[0].text;
const get = async (server, path) => (await server.fetch(path)).json();
const remove = (admin, name) => admin.fetch(`${MODELS}/${name}`, { method: "DELETE" });
const states = async (admin) => (await get(admin, MODELS)).models.map(({ state }) => state);
const served = async (server) => (await get(server, "/v1/models")).data.map(({ id }) => id);
const gguf = (box, seed) => writeTinyGguf(join(box.root, "models", `${seed}`), "qwen3", { seed });

const childrenOf = ({ pid }) =>
  readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean).map(Number);

const withKey = (server, key) => ({
  fetch: (path, init = {}) =>
    server.fetch(path, { ...init, headers: { ...init.headers, authorization: `Bearer ${key}` } }),
});

/** Starts a server with no model, and gives `use` it and its admin. */
async function administered(box, flags, use) {
  mkdirSync(join(box.root, "models"), { recursive: true });
  const allowed = ["--allowed-model-folders", join(box.root, "models"), "--allowed-model-owners", "Team"];
  const words = ["serve", "--port", "0", ...ONE_CPU_THREAD, "--admin-key", "boss", ...allowed, ...flags];
  const server = await whenServing(startPlumbline(words));
  await use(server, withKey(server, "boss")).finally(server.stop);
}

const slowTest = (name, body) => sandboxTest(name, body, SLOW);

slowTest("without an admin key there are no such routes, and no other key opens them", async (box) => {
  const plain = await startServer(await gguf(box, 1), ["--allowed-model-owners", "team"]);
  assert.equal((await plain.fetch(MODELS).finally(plain.stop)).status, 404);
  assert.match(plain.log(), /--allowed-model-owners has no effect without --admin-key/);

  await administered(box, ["--api-key", "user"], async (server, admin) => {
    for (const stranger of [server, withKey(server, "user")]) {
      assert.equal((await stranger.fetch(MODELS)).status, 401);
      assert.equal((await post(stranger, MODELS, { model: "1" })).status, 401);
      assert.equal((await remove(stranger, "any")).status, 401);
    }
    assert.deepEqual(await states(admin), []);
    assert.equal((await server.fetch("/health")).status, 200);
    assert.equal((await server.fetch("/metrics")).status, 200);
    const { error } = await postJson(withKey(server, "user"), COMPLETIONS, REQUEST, 404);
    assert.match(error.message, /This server has none/);
  });
});

slowTest("models come from a listed folder or owner, and go again with all that they held", async (box) => {
  const path = await gguf(box, 1);
  const { files } = box.checkpoint("qwen3", { seed: 1 });
  for (const name of ["team/tiny", "stranger/tiny"]) box.hub.publish(name, files);
  mkdirSync(join(box.root, "models/bert"));
  writeTinyBert(join(box.root, "models/bert"));

  await administered(box, [], async (server, admin) => {
    const order = { model: path, served_model_name: "a", flags: { max_model_len: 64 } };
    const added = await postJson(admin, MODELS, order);
    assert.deepEqual(added, { model: path, served_model_name: ["a"], state: "ready" });
    assert.equal((await get(server, "/v1/models/a")).max_model_len, 64);
    await postJson(admin, MODELS, order, 409);

    await postJson(admin, MODELS, { model: "stranger/tiny" }, 403);
    assert.deepEqual(box.hub.requests, []);
    await Promise.all(["team/tiny", "bert"].map((model) => postJson(admin, MODELS, { model })));
    assert.deepEqual((await served(server)).sort(), ["a", "bert", "team/tiny"]);
    assert.equal(await say(server, "team/tiny"), await say(server, "a"));
    await postJson(server, "/v1/embeddings", { model: "bert", input: "a" });
    assert.match(await (await server.fetch("/metrics")).text(), /model_name="team\/tiny"/);

    for (const name of ["team/tiny", "bert", "a"]) assert.equal((await remove(admin, name)).status, 200);
    assert.equal((await remove(admin, "a")).status, 404);
    assert.deepEqual(await served(server), []);
    assert.deepEqual(childrenOf(server), []);
    assert.doesNotMatch(await (await server.fetch("/metrics")).text(), /model_name=/);
    assert.doesNotMatch(readFileSync(`/proc/${server.pid}/maps`, "utf8"), /\.gguf/);
  });
});

slowTest("a model that cannot be loaded is refused with its cause, and leaves nothing behind", async (box) => {
  const path = await gguf(box, 1);
  const whole = readFileSync(path);
  writeFileSync(join(box.root, "models/cut.gguf"), whole.subarray(0, whole.length / 2));
  await administered(box, [], async (server, admin) => {
    await postJson(admin, MODELS, { model: path, served_model_name: "a" });
    const before = await say(server, "a");
    const openFiles = () => readdirSync(`/proc/${server.pid}/fd`).length;
    const held = openFiles();
    for (const [order, cause] of [
      [{ model: "cut.gguf" }, /cut\.gguf/],
      [{ model: "team/absent" }, /team\/absent/],
      [{ model: path, flags: { "max-model-len": "1m" } }, /--max-model-len/],
      [{ model: path, flags: { "reasoning-parser": "nothing" } }, /nothing/],
      [{ model: path, flags: { "chat-template": path } }, /cannot set the flag "chat-template"/],
      [{ model: path, name: "b" }, /no such field/],
    ]) {
      assert.match((await postJson(admin, MODELS, order, 400)).error.message, cause);
    }
    await until(() => childrenOf(server).length === 1 && openFiles() <= held);
    assert.deepEqual(await states(admin), ["ready"]);
    assert.equal(await say(server, "a"), before);
  });
});

slowTest("a removed model finishes its own requests, or ends them when their time is up", async (box) => {
  const [first, second] = [await gguf(box, 1), await gguf(box, 2)];
  await administered(box, [], async (server, admin) => {
    /** Serves a model, and freezes its engine under a request. */
    async function frozen(model, name) {
      const known = childrenOf(server);
      await postJson(admin, MODELS, { model, served_model_name: name });
      const due = await say(server, name);
      const [engine] = childrenOf(server).filter((pid) => !known.includes(pid));
      const { num_sequences: others } = await get(server, "/load");
      process.kill(engine, "SIGSTOP");
      const answer = postStream(server, COMPLETIONS, { ...REQUEST, model: name });
      await until(async () => (await get(server, "/load")).num_sequences > others);
      return { due, answer, thaw: () => process.kill(engine, "SIGCONT") };
    }
    const [a, b] = [await frozen(first, "a"), await frozen(second, "b")];
    const removal = remove(admin, "a");
    await until(async () => (await states(admin))[0] === "draining");
    await postJson(server, COMPLETIONS, { ...REQUEST, model: "a" }, 404);
    a.thaw();
    const events = (await a.answer).slice(0, -1);
    assert.equal(events.map(({ choices }) => choices[0].text).join(""), a.due);
    assert.deepEqual(await (await removal).json(), { served_model_name: ["a"], state: "removed", requests_ended: 0 });

    assert.equal((await (await remove(admin, "b?timeout=0")).json()).requests_ended, 1);
    assert.equal((await b.answer).find(({ error }) => error).error.code, "model_removed");
    assert.doesNotMatch(server.log(), /failed:|Starting another/);
  });
});

slowTest("a signal in the middle of a download stops the server cleanly", async (box) => {
  box.hub.publish("team/tiny", box.checkpoint().files);
  box.hub.tamper = () => true;
  await administered(box, [], async (server, admin) => {
    const adding = post(admin, MODELS, { model: "team/tiny" });
    await until(() => box.hub.fetched().length > 0);
    assert.deepEqual(await states(admin), ["loading"]);
    assert.equal((await remove(admin, "team/tiny")).status, 409);
    const [fetcher] = childrenOf(server);
    process.kill(server.pid, "SIGTERM");
    assert.equal((await adding).status, 503);
    assert.equal(await server.exited, 0);
    await until(() => !isRunning(fetcher));
  });
});

function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

slowTest("an idle model has no engine, stays healthy, and answers as before", async (box) => {
  const path = await gguf(box, 1);
  const server = await startServer(path, ["--unload-after-idle", "0.2"]);
  const unloaded = () => until(() => childrenOf(server).length === 0);
  try {
    const before = await say(server);
    await unloaded();
    for (const probe of ["/health", "/metrics", "/v1/models"]) assert.equal((await server.fetch(probe)).status, 200);
    await postJson(server, "/tokenize", { prompt: "a" });
    assert.deepEqual(childrenOf(server), []);
    assert.deepEqual(await Promise.all([say(server), say(server)]), [before, before]);
    assert.match(await (await server.fetch("/metrics")).text(), /engine_restarts_total\{.*\} 0/);

    await unloaded();
    utimesSync(path, 1, 1);
    await postJson(server, COMPLETIONS, REQUEST, 503);
    assert.equal((await server.fetch("/health")).status, 503);
    assert.match(server.log(), /was written to after the server opened it/);
  } finally {
    await server.stop();
  }
});
