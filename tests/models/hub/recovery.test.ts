// Rate limits, mistaken ranges, snapshots that another program left incomplete, and who is sent a token.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { secondsToWait } from "../../../models/hub/rate-limit.ts";
import { ggufBytes } from "../../support/gguf-bytes.ts";
import { plumbline, refuses, sandboxTest, tree } from "../../support/sandbox.ts";
import { ONE_CPU_THREAD, startPlumbline, whenServing } from "../../support/server.ts";

test("the wait is read from RateLimit, or else from Retry-After", () => {
  const now = Date.parse("2030-01-01T00:00:00Z");
  for (const [status, headers, due] of [
    [429, { ratelimit: '"api";r=0;t=20', "retry-after": "5" }, 20],
    [429, { ratelimit: '"pages";r=7;t=90, "api"; t=30; r=0' }, 30],
    [429, { ratelimit: '"api";r=3;t=20', "retry-after": "5" }, 5],
    [503, { ratelimit: '"api";r=0;t=20', "retry-after": "Tue, 01 Jan 2030 00:01:00 GMT" }, 60],
    [429, { "retry-after": "soon" }, undefined],
  ]) {
    assert.equal(secondsToWait(status, new Headers(headers), now), due);
  }
});

sandboxTest("a rate limit is waited out five times, aloud, and then a token is advised", async (box) => {
  box.hub.publish("org/m", { "m.gguf": await ggufBytes(box.root, "m") });
  const refuse = (times, seconds) => (_request, response) =>
    times-- > 0 && response.writeHead(429, { ratelimit: `"resolvers";r=0;t=${seconds}` }).end();
  box.hub.tamper = refuse(6, 0);
  await refuses(box.resolve("org/m"), /answered 429.*set HF_TOKEN/);
  assert.equal(box.hub.fetched().length, 6);
  box.hub.tamper = refuse(1, 86_400);
  await refuses(box.resolve("org/m"), /Try again later, in 86400 s/);
  box.hub.tamper = refuse(1, 1);
  assert.equal((await box.resolve("org/m")).chatTemplate, "m");
  assert.match(box.lines.join("\n"), /answered 429\. Waiting 1 s before trying again \(1 of 5\)/);
});

for (const start of [0, 100, 9000, undefined]) {
  const answer = start === undefined ? "a 416" : `a part from byte ${start}`;
  sandboxTest(`a resumption that gets ${answer} begins again`, async (box) => {
    const bytes = await ggufBytes(box.root, "m");
    box.hub.publish("org/m", { "m.gguf": bytes });
    box.hub.tamper = (request, response) => {
      if (box.hub.fetched().length === 1) return response.writeHead(200).end(bytes.subarray(0, 5000));
      if (!request.headers.range) return false;
      if (start === undefined) return response.writeHead(416).end();
      const range = `bytes ${start}-${bytes.length - 1}/${bytes.length}`;
      return response.writeHead(206, { "content-range": range }).end(bytes.subarray(start));
    };
    assert.ok(readFileSync((await box.resolve("org/m")).path).equals(bytes));
    assert.equal(box.hub.fetched().length, start === 0 ? 2 : 3);
  });
}

/** Publishes a checkpoint, and caches it as another program might have: without its template and defaults. */
function cachePartly(box) {
  const { "generation_config.json": _, "chat_template.jinja": __, ...some } = box.checkpoint().files;
  const { chat_template: ___, ...tokenizer } = JSON.parse(some["tokenizer_config.json"]);
  some["tokenizer_config.json"] = JSON.stringify(tokenizer);
  const rest = { "generation_config.json": '{"temperature": 0.25}', "chat_template.jinja": "{{ messages }}" };
  const commit = box.hub.publish("org/m", { ...some, ...rest });
  const write = (path, content) => {
    const target = join(box.hubCache, "models--org--m", path);
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, content);
  };
  write("refs/main", commit);
  for (const [name, content] of Object.entries(some)) write(`snapshots/${commit}/${name}`, content);
  return { some, commit, write };
}

sandboxTest("an incomplete snapshot is completed at its own commit, and the hub is asked only once", async (box) => {
  const { some } = cachePartly(box);
  box.hub.publish("org/m", { ...some, "chat_template.jinja": "newer" });
  const model = await box.resolve("org/m");
  assert.deepEqual([model.chatTemplate, model.samplingDefaults], ["{{ messages }}", { temperature: 0.25 }]);
  box.hub.requests.length = 0;
  assert.deepEqual([await box.resolve("org/m"), box.hub.requests], [model, []]);
});

sandboxTest("with no hub, an incomplete snapshot is served with a warning, unless the gaps are known", async (box) => {
  const { some, commit, write } = cachePartly(box);
  const warning = async () => {
    box.lines.length = 0;
    await box.resolve("org/m");
    return box.lines.find((line) => line.startsWith("Warning"));
  };
  await box.hub.stop();
  assert.match(await warning(), /has no generation_config\.json or chat_template\.jinja.*connection to/);
  process.env.HF_HUB_OFFLINE = "1";
  write(`.no_exist/${commit}/generation_config.json`, "");
  assert.match(await warning(), /has no chat_template\.jinja,.*HF_HUB_OFFLINE/);
  const files = Object.fromEntries(Object.keys(some).map((name) => [name, {}]));
  write(`trees/${commit}.json`, JSON.stringify({ format_version: 1, files }));
  assert.equal(await warning(), undefined);
});

sandboxTest("one model's token and folder are not used for the next", async (box) => {
  for (const name of ["o/a", "o/b"]) box.hub.publish(name, box.checkpoint().files);
  const folder = join(box.root, "A");
  const perModel = JSON.stringify({ "o/a": { "hf-token": "only-a", "download-dir": folder } });
  const words = ["serve", "o/a", "o/b", "--per-model", perModel, "--port", "0", ...ONE_CPU_THREAD];
  await (await whenServing(startPlumbline(words))).stop();
  const asked = box.hub.requests.filter(({ origin }) => origin === "hub");
  const sent = new Set(asked.map(({ url, authorization }) => `${url.match(/o\/[ab]/)} ${authorization}`));
  assert.deepEqual([...sent], ["o/a Bearer only-a", "o/b undefined"]);
  const repositories = (cache) => tree(cache).filter((path) => /^models--o--\w$/.test(path));
  assert.deepEqual([folder, box.hubCache].map(repositories), [["models--o--a"], ["models--o--b"]]);
});

sandboxTest("HF_HUB_DISABLE_IMPLICIT_TOKEN holds back every token but the flag's", async (box) => {
  box.hub.publish("org/gated", box.checkpoint().files, { token: "hf_secret" });
  Object.assign(process.env, { HF_TOKEN: "hf_secret", HF_HUB_DISABLE_IMPLICIT_TOKEN: "1" });
  await refuses(box.resolve("org/gated"), /is gated.*pass --hf-token/);
  assert.ok(box.hub.requests.every(({ authorization }) => authorization === undefined));
  assert.equal((await plumbline(["pull", "org/gated", "--hf-token", "hf_secret"]).done).status, 0);
});

sandboxTest("a refused checkpoint is listed as having no weights, and can be removed", async (box) => {
  box.hub.publish("org/m", { ...box.checkpoint().files, "config.json": '{"architectures": ["Other"]}' });
  await refuses(box.resolve("org/m"), /Other/);
  assert.match((await plumbline(["list"]).done).stdout, /org\/m .*B \(no weights\) +-/);
  await plumbline(["rm", "org/m"]).done;
  assert.deepEqual(
    tree(box.hubCache).filter((path) => path.startsWith("models--")),
    [],
  );
});
