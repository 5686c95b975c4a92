// Downloads from a mock hub, including one that misbehaves.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ggufBytes } from "../../support/gguf-bytes.ts";
import { refuses, sandboxTest, tree } from "../../support/sandbox.ts";
import { CHAT_TEMPLATE } from "../../support/tiny-checkpoint.ts";

const partials = (hubCache) => tree(hubCache).filter((path) => path.endsWith(".incomplete"));

/** Promises the whole file, sends `count` bytes from where the client asked, and drops the connection. */
function cutAfter(count) {
  return (request, response, bytes) => {
    const start = Number(/\d+/.exec(request.headers.range ?? "0")[0]);
    if (start + count >= bytes.length) return false;
    response.writeHead(start ? 206 : 200, { "content-length": bytes.length - start });
    response.write(bytes.subarray(start, start + count), () => setTimeout(() => response.destroy(), 30));
    return true;
  };
}

sandboxTest("a checkpoint lands in the standard layout, and then needs no network", async (box) => {
  const { files } = box.checkpoint();
  const extras = { "original/model.safetensors": "x", "metal/model.bin": "y", "consolidated.safetensors": "z" };
  const commit = box.hub.publish("org/tiny", { ...files, ...extras });
  const model = await box.resolve("org/tiny");
  assert.equal(model.chatTemplate, CHAT_TEMPLATE);
  assert.deepEqual(box.hub.fetched(), ["model.safetensors"]);
  const repository = join(box.hubCache, "models--org--tiny");
  const weights = join(repository, "snapshots", commit, "model.safetensors");
  assert.equal(readFileSync(join(repository, "refs/main"), "utf8"), commit);
  assert.match(readlinkSync(weights), /^\.\.\/\.\.\/blobs\/[0-9a-f]{64}$/);
  assert.ok(readFileSync(weights).equals(files["model.safetensors"]));

  box.hub.requests.length = 0;
  box.lines.length = 0;
  for (const name of ["org/tiny", " org/tiny\n", "https://huggingface.co/org/tiny/", "hf.co/org/tiny"]) {
    assert.deepEqual(await box.resolve(name), model);
  }
  assert.deepEqual(await box.resolve("org/tiny", { revision: commit }), model);
  assert.deepEqual([box.hub.requests, box.lines], [[], []]);
});

sandboxTest("a mirror that lists files only by branch serves the branch's commit", async (box) => {
  const { files } = box.checkpoint();
  const commit = box.hub.publish("org/tiny", files, { ref: "refs/pr/1" });
  box.hub.refusesListing = (revision) => revision === commit;
  await refuses(box.resolve("org/tiny", { revision: commit }), /was not found/);
  await box.resolve("org/tiny", { revision: "refs/pr/1" });
  const weights = join(box.hubCache, "models--org--tiny/snapshots", commit, "model.safetensors");
  assert.ok(readFileSync(weights).equals(files["model.safetensors"]));
});

sandboxTest("a branch that moves while such a mirror lists it mixes no commits", async (box) => {
  const { files } = box.checkpoint();
  const commit = box.hub.publish("org/tiny", files);
  box.hub.refusesListing = (revision) => {
    box.hub.publish("org/tiny", { ...files, "README.md": "new" });
    return revision === commit;
  };
  await refuses(box.resolve("org/tiny"), /changed while its files were listed/);
  assert.deepEqual(box.hub.fetched(), []);
});

sandboxTest("shards that hold only vision or draft tensors are not fetched", async (box) => {
  const { files, tensors } = box.checkpoint();
  const weight_map = {
    ...Object.fromEntries(Object.keys(tensors).map((name) => [name, "model.safetensors"])),
    "model.visual.blocks.0.norm1.weight": "model_visual.safetensors",
    "mtp.fc.weight": "model_mtp.safetensors",
  };
  const extras = { "model_visual.safetensors": "v", "model_mtp.safetensors": "m" };
  box.hub.publish("org/tiny", { ...files, ...extras, "model.safetensors.index.json": JSON.stringify({ weight_map }) });
  await box.resolve("org/tiny");
  assert.deepEqual(box.hub.fetched(), ["model.safetensors"]);
});

sandboxTest("each revision converts anew, and only a refresh moves a cached branch", async (box) => {
  const [first, second] = [1, 2].map((seed) => box.checkpoint("qwen3", { seed }).files);
  box.hub.publish("org/tiny", first);
  const old = await box.resolve("org/tiny");
  box.hub.publish("org/tiny", second);
  box.hub.publish("org/tiny", second, { ref: "refs/pr/1" });
  const proposed = await box.resolve("org/tiny", { revision: "refs/pr/1" });
  assert.ok(!readFileSync(proposed.path).equals(readFileSync(old.path)));
  assert.equal((await box.resolve("org/tiny")).path, old.path);
  assert.equal((await box.resolve("org/tiny", { refresh: true })).path, proposed.path);
  assert.equal((await box.resolve("org/tiny")).path, proposed.path);

  box.hub.publish("org/tiny", { ...first, "config.json": '{"architectures": ["Other"]}' });
  await refuses(box.resolve("org/tiny", { refresh: true }), /Other/);
  assert.equal((await box.resolve("org/tiny")).path, proposed.path);
  await refuses(box.resolve("org/tiny", { revision: "nope" }), /no such revision/);
  await refuses(box.resolve("org/tiny", { revision: "../../x" }), /--revision/);
});

sandboxTest("repo:QUANT fetches that model's files and no others", async (box) => {
  const names = [
    "m-Q4_K_M",
    "m-BF16",
    "m-F16",
    "mmproj-F16",
    "Q8_0/m-Q8_0-00001-of-00002",
    "Q8_0/m-Q8_0-00002-of-00002",
  ];
  const files = { "config.json": "{}" };
  for (const name of names) files[`${name}.gguf`] = await ggufBytes(box.root, name);
  box.hub.publish("org/m-GGUF", files);
  assert.equal((await box.resolve("org/m-GGUF")).chatTemplate, "m-Q4_K_M");
  assert.equal((await box.resolve("org/m-GGUF:f16")).chatTemplate, "m-F16");
  assert.match((await box.resolve("org/m-GGUF:Q8_0")).path, /Q8_0\/m-Q8_0-00001-of-00002\.gguf$/);
  assert.deepEqual(
    box.hub.fetched().sort(),
    [names[4], names[5], "m-F16", "m-Q4_K_M", "mmproj-F16"].map((name) => `${name}.gguf`),
  );
  await refuses(box.resolve("org/m-GGUF:Q2_K"), /no Q2_K/, /Q8_0, BF16, F16, Q4_K_M/);

  process.env.HF_HUB_OFFLINE = "1";
  assert.equal((await box.resolve("org/m-GGUF:Q8_0")).chatTemplate, names[4]);
  await refuses(box.resolve("org/m-GGUF:BF16"), /HF_HUB_OFFLINE/);
});

sandboxTest("a missing or gated repository says what to do", async (box) => {
  box.hub.publish("org/gated", box.checkpoint().files, { token: "hf_secret" });
  box.hub.publish("org/gated-GGUF", { "m.gguf": await ggufBytes(box.root, "m") }, { token: "hf_secret" });
  box.hub.publish("org/pickled", { "config.json": "{}", "pytorch_model.bin": "x" });
  await refuses(box.resolve("org/absent"), /org\/absent was not found/, /HF_TOKEN/);
  await refuses(box.resolve("org/gated"), /is gated\. Accept its terms/, /set HF_TOKEN/);
  await refuses(box.resolve("org/gated-GGUF"), /is gated/);
  await refuses(box.resolve("org/pickled"), /safetensors/, /GGUF/);
  process.env.HF_TOKEN = "hf_wrong";
  await refuses(box.resolve("org/gated"), /check that your token/);
  assert.deepEqual(partials(box.hubCache), []);
});

sandboxTest("the token file is read, and the token is not sent on after a redirect", async (box) => {
  box.hub.publish("org/gated", box.checkpoint().files, { token: "hf_secret" });
  mkdirSync(process.env.HF_HOME);
  writeFileSync(join(process.env.HF_HOME, "token"), "\ufeffhf_secret\r\n");
  process.env.HF_HUB_CACHE = join(box.root, "elsewhere");
  await box.resolve("org/gated");
  const sent = new Set(box.hub.requests.map(({ origin, authorization }) => `${origin} ${authorization}`));
  assert.deepEqual([...sent], ["hub Bearer hf_secret", "storage undefined"]);
  assert.ok(existsSync(join(box.root, "elsewhere/models--org--gated/refs/main")));
});

sandboxTest("a connection that keeps dropping is resumed where it stopped", async (box) => {
  const bytes = await ggufBytes(box.root, "m");
  box.hub.publish("org/m", { "m.gguf": bytes });
  box.hub.tamper = cutAfter(12_000);
  assert.ok(readFileSync((await box.resolve("org/m")).path).equals(bytes));
  const ranges = box.hub.requests.filter(({ origin }) => origin === "storage").map(({ range }) => range);
  assert.deepEqual(ranges, [undefined, ...[1, 2, 3, 4, 5].map((step) => `bytes=${step * 12_000}-`)]);
});

sandboxTest("a server that ignores ranges, goes silent or is busy is outlasted", async (box) => {
  const bytes = await ggufBytes(box.root, "m");
  box.hub.publish("org/m", { "m.gguf": bytes });
  process.env.HF_HUB_DOWNLOAD_TIMEOUT = "0.5";
  const acts = [
    (_request, response) => response.writeHead(503).end(),
    (_request, response) => response.writeHead(200, { "content-length": bytes.length }).write(bytes.subarray(0, 100)),
    (_request, response) => response.writeHead(200).end(bytes),
  ];
  box.hub.tamper = (request, response) => acts.shift()?.(request, response) !== undefined;
  assert.ok(readFileSync((await box.resolve("org/m")).path).equals(bytes));
  assert.deepEqual(acts, []);
});

sandboxTest("a later run resumes, and starts again if the kept part was damaged", async (box) => {
  const bytes = await ggufBytes(box.root, "m");
  box.hub.publish("org/m", { "m.gguf": bytes });
  box.hub.tamper = (request, response) =>
    request.headers.range ? response.writeHead(403).end() : cutAfter(5000)(request, response, bytes);
  await refuses(box.resolve("org/m"), /403/);
  const [partial] = partials(box.hubCache);
  assert.ok(!tree(box.hubCache).some((path) => path.endsWith(".gguf")));
  writeFileSync(join(box.hubCache, partial), Buffer.alloc(5000));

  box.hub.tamper = undefined;
  box.hub.requests.length = 0;
  assert.ok(readFileSync((await box.resolve("org/m")).path).equals(bytes));
  const ranges = box.hub.requests.filter(({ origin }) => origin === "storage").map(({ range }) => range);
  assert.deepEqual([ranges, partials(box.hubCache)], [["bytes=5000-", undefined], []]);
});

sandboxTest("a download with the wrong bytes is refused and deleted", async (box) => {
  const bytes = await ggufBytes(box.root, "m");
  box.hub.publish("org/m", { "m.gguf": bytes });
  for (const wrong of [bytes.with(999, 7), Buffer.concat([bytes, bytes])]) {
    box.hub.tamper = (_request, response) => response.end(wrong);
    await refuses(box.resolve("org/m"), /m\.gguf of org\/m arrived damaged/);
    assert.deepEqual(tree(join(box.hubCache, "models--org--m/blobs")), []);
  }
});

sandboxTest("a hub that is down is named", async (box) => {
  await box.hub.stop();
  await refuses(box.resolve("org/m"), /connection to 127\.0\.0\.1:\d+ failed/, /HF_ENDPOINT/);
});

sandboxTest("what cannot convert is refused before the weights download", async (box) => {
  const { files } = box.checkpoint();
  const edited = (file, changes) => ({ ...files, [file]: JSON.stringify({ ...JSON.parse(files[file]), ...changes }) });
  const config = (changes) => edited("config.json", changes);
  const cases = [
    [config({ architectures: ["JambaForCausalLM"] }), /JambaForCausalLM/],
    [{ ...files, "config.json": '{"architectures": ["NemotronH"], "limit": [0, Infinity]}' }, /NemotronH/],
    [{ ...files, "hf_quant_config.json": '{"quantization": {"quant_algo": "W4A8_AWQ"}}' }, /W4A8_AWQ/],
    [config({ quantization: { bits: 4, group_size: 64 } }), /MLX/],
    [config({ rope_scaling: { type: "dynamic", factor: 2 } }), /dynamic/],
    [config({ hidden_act: "gelu" }), /hidden_act/],
    [config({ vocab_size: 100 }), /vocab_size is only 100/],
    [edited("tokenizer.json", { model: { type: "Unigram", vocab: [] } }), /Unigram/],
    [edited("tokenizer.json", { normalizer: { type: "Lowercase" } }), /Lowercase/],
    [edited("tokenizer_config.json", { pretokenize_regex: "\\w+" }), /cannot split text by/],
    [{ "config.json": files["config.json"], "model.safetensors": files["model.safetensors"] }, /no tokenizer\.json/],
  ];
  for (const [at, [contents, cause]] of cases.entries()) {
    box.hub.publish(`org/m${at}`, contents);
    await refuses(box.resolve(`org/m${at}`), cause, /GGUF:Q4_K_M/);
  }
  box.hub.publish("org/fp4", config({ quantization_config: { quant_method: "mxfp4" } }));
  await refuses(box.resolve("org/fp4", { quantization: "q8_0" }), /already quantised/);
  await refuses(box.resolve("org/fp4", { quantization: "hqq" }), /--quantization hqq is not supported/);
  assert.deepEqual([box.hub.fetched(), tree(box.converted)], [[], []]);
});

sandboxTest("a model too large for the disk is refused with both sizes, before its weights download", async (box) => {
  box.hub.publish("org/huge", box.checkpoint().files, { sizes: { "model.safetensors": 4e15 } });
  await refuses(
    box.resolve("org/huge"),
    /4000 TB for the download and 4000 TB for the converted model/,
    /has .*B free/,
  );
  assert.deepEqual(box.hub.fetched(), []);
});
