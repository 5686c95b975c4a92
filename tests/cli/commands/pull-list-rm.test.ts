// `pull`, `list` and `rm` as commands, against a mock hub.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, lutimesSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { lock } from "../../../models/files/lock.ts";
import { ggufBytes } from "../../support/gguf-bytes.ts";
import { needsPython, python } from "../../support/needs.ts";
import { plumbline, sandboxTest, tree, until } from "../../support/sandbox.ts";

async function succeeds(...words) {
  const { status, stdout, stderr } = await plumbline(words).done;
  assert.equal(status, 0, stderr);
  return stdout;
}

sandboxTest("pull, list and rm manage a model's files, and only its own", async (box) => {
  const { folder, files } = box.checkpoint();
  const commit = box.hub.publish("org/tiny", files);
  const quants = { "m-Q4_0.gguf": await ggufBytes(box.root, "4"), "m-Q8_0.gguf": await ggufBytes(box.root, "8") };
  box.hub.publish("org/tiny-GGUF", quants);
  const paths = (await succeeds("pull", "org/tiny", "org/tiny-GGUF:Q4_0", "org/tiny-GGUF:Q8_0", folder)).split("\n");
  const listed = (await succeeds("list")).trimEnd().split("\n");
  assert.deepEqual(
    listed.map((line) => line.split(/ {2,}/)),
    [
      ["MODEL", "DOWNLOADED", "CONVERTED"],
      [folder, "-", "1.34 MB"],
      ["org/tiny", "1.34 MB", `1.34 MB (${commit.slice(0, 7)})`],
      ["org/tiny-GGUF:Q4_0", "65.7 kB", "-"],
      ["org/tiny-GGUF:Q8_0", "65.7 kB", "-"],
    ],
  );

  const before = tree(box.root);
  assert.match(await succeeds("rm", "org/tiny", "--dry-run"), /^Would remove org\/tiny/);
  const mistyped = await plumbline(["rm", "org/tiny", "org/tin"]).done;
  assert.deepEqual([mistyped.status, tree(box.root)], [1, before]);
  assert.match(mistyped.stderr, /nothing for org\/tin\. Did you mean org\/tiny\?/);

  await succeeds("rm", "org/tiny", "--only", "safetensors");
  box.hub.requests.length = 0;
  assert.deepEqual([(await box.resolve("org/tiny")).path, box.hub.requests], [paths[0], []]);

  const foreign = join(box.hubCache, "models--org--tiny/blobs/foreign");
  writeFileSync(foreign, "from another program");
  symlinkSync("../../blobs/foreign", join(box.hubCache, "models--org--tiny/snapshots", commit, "model.onnx"));
  await succeeds("rm", "org/tiny", "org/tiny-GGUF:q4_0", folder);
  assert.deepEqual(paths.slice(0, 4).map(existsSync), [false, false, true, false]);
  assert.deepEqual([tree(dirname(foreign)), tree(folder)], [["foreign"], Object.keys(files).sort()]);
  await succeeds("rm", "org/tiny-GGUF");
  assert.ok(!existsSync(join(box.hubCache, "models--org--tiny-GGUF")));
  assert.equal(await succeeds("list"), "");
});

sandboxTest("processes that start together download and convert once", async (box) => {
  box.hub.publish("org/tiny", box.checkpoint().files);
  const runs = [1, 2, 3].map(() => plumbline(["pull", "org/tiny"]));
  box.hub.tamper = () => until(() => runs.filter(({ output }) => output.stderr.includes("Waiting")).length >= 2);
  const results = await Promise.all(runs.map(({ done }) => done));
  assert.deepEqual(
    results.map(({ status, stdout }) => [status, stdout]),
    Array(3).fill([0, results[0].stdout]),
  );
  assert.equal(results.filter(({ stderr }) => stderr.includes("Converting")).length, 1);
  assert.deepEqual([box.hub.fetched(), tree(box.converted).length], [["model.safetensors"], 3]);
});

sandboxTest("a killed download is resumed at once, and cannot be removed while it runs", async (box) => {
  const bytes = await ggufBytes(box.root, "m");
  box.hub.publish("org/m", { "m.gguf": bytes });
  box.hub.tamper = (_request, response) => [response.writeHead(200).write(bytes.subarray(0, 3000))];
  const run = plumbline(["pull", "org/m"]);
  const partial = () => tree(box.hubCache).find((path) => path.endsWith(".incomplete"));
  await until(() => partial() && readFileSync(join(box.hubCache, partial())).length === 3000);
  assert.match((await plumbline(["rm", "org/m"]).done).stderr, /Another process is downloading/);
  run.child.kill("SIGKILL");
  await run.done;
  assert.match(await succeeds("list"), /org\/m +3 kB \(unfinished\)/);

  box.hub.tamper = undefined;
  assert.ok(readFileSync((await box.resolve("org/m")).path).equals(bytes));
  assert.equal(box.hub.requests.at(-1).range, "bytes=3000-");
  assert.ok(!box.lines.join().includes("Waiting"));
});

sandboxTest("an interrupted conversion leaves nothing that a later start trusts", async (box) => {
  const { folder } = box.checkpoint("qwen3", { config: { num_hidden_layers: 200 } });
  for (const signal of ["SIGINT", "SIGKILL"]) {
    const run = plumbline(["pull", folder]);
    run.child.stderr.once("data", () => run.child.kill(signal));
    assert.notEqual((await run.done).status, 0);
    if (signal === "SIGINT") assert.deepEqual(tree(box.converted), []);
  }
  assert.ok(tree(box.converted).some((path) => path.includes(".partial-")));
  await box.resolve(folder);
  assert.deepEqual([box.lines.length, tree(box.converted).length], [1, 3]);
});

sandboxTest("a disk that fills up is named, and holds no half-written file", async (box) => {
  const { folder, files } = box.checkpoint();
  box.hub.publish("org/tiny", files);
  // A limit on file size fails a write as a full disk does.
  const smallDisk = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1000; exec "$@"', "sh"];
  for (const model of [folder, "org/tiny"]) {
    const { status, stderr } = await plumbline(["pull", model], smallDisk).done;
    assert.equal(status, 1, stderr);
    assert.match(stderr, /The disk is full .* Free some space/);
    assert.deepEqual([...tree(box.converted), ...tree(box.hubCache).filter((path) => /incomplete$/.test(path))], []);
  }
});

sandboxTest("a lock from another machine is honoured only while its heartbeat lasts", async (box) => {
  const path = join(box.root, "x.lock");
  symlinkSync("1 1 elsewhere", path);
  let waits = 0;
  const taken = lock(path, () => waits++);
  await until(() => waits === 1);
  lutimesSync(path, 0, 0);
  (await taken)[Symbol.dispose]();
  assert.deepEqual(tree(box.root), []);
});

sandboxTest(
  "the cache is shared with huggingface_hub, both ways",
  async (box) => {
    const [ours, theirs] = [1, 2].map((seed) => box.checkpoint("qwen3", { seed }).files);
    box.hub.publish("org/ours", ours);
    box.hub.publish("org/theirs", theirs);
    await box.resolve("org/ours");
    const script = `
from huggingface_hub import hf_hub_download, scan_cache_dir
for name in ${JSON.stringify(Object.keys(ours))}:
    hf_hub_download("org/ours", name, local_files_only=True)
    hf_hub_download("org/ours", name)
    hf_hub_download("org/theirs", name)
scan = scan_cache_dir()
print(len(scan.repos), scan.warnings)`;
    const env = { HF_HOME: process.env.HF_HOME, HF_ENDPOINT: box.hub.url, HF_HUB_DISABLE_TELEMETRY: "1" };
    assert.equal((await promisify(execFile)(python, ["-c", script], { env })).stdout, "2 []\n");
    assert.equal(box.hub.fetched().length, 2);

    box.hub.requests.length = 0;
    await box.resolve("org/theirs");
    // Only the hub knows that the files which were not asked for do not exist.
    assert.deepEqual(
      box.hub.requests.filter(({ url }) => !url.startsWith("/api/")),
      [],
    );
    const cached = tree(box.hubCache);
    assert.match(await succeeds("rm", "org/theirs"), /^Removed org\/theirs \(converted\): .*\n$/);
    assert.deepEqual(tree(box.hubCache), cached);
  },
  { skip: needsPython() },
);
