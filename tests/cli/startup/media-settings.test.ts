// The flags and variables for images, as vLLM's users write them.

import assert from "node:assert/strict";
import { relative } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { readSettings, serveFlags } from "../../../cli/commands/serve.ts";
import { parseFlags } from "../../../cli/flags/parser.ts";
import { engineSettings } from "../../../cli/startup/engine-settings.ts";
import { mediaSettings } from "../../../cli/startup/media-settings.ts";
import { SEED } from "../../support/fuzz.ts";
import { scratchFiles } from "../../support/scratch.ts";

const file = scratchFiles();
const valuesOf = (line) => parseFlags(serveFlags, line.split(" ")).values;
const settings = (line, environment = {}) => mediaSettings(valuesOf(line), environment);

test("a limit is read in each of vLLM's forms, and 0 leaves the tower out", () => {
  for (const form of [
    ' {"image":4,"video":0}',
    ".image 4",
    ".image.count=4",
    ' {"image":{"count":4,"width":512}}',
    " image=4,audio=0",
  ]) {
    const { rules, textOnly, warnings } = settings(`--limit_mm_per_prompt${form}`);
    assert.deepEqual([rules.imageLimit, textOnly, warnings], [4, undefined, []], form);
  }
  assert.deepEqual(settings("--limit-mm-per-prompt.video 1").warnings, [
    '--limit-mm-per-prompt: "video" has no effect',
  ]);
  assert.equal(settings("--limit-mm-per-prompt.image.width 512").rules.imageLimit, 999);
  assert.match(settings("--limit-mm-per-prompt.image 0").textOnly, /^--limit-mm-per-prompt/);
  assert.equal(settings("--language-model-only --limit-mm-per-prompt.image 2").textOnly, "--language-model-only");
  assert.equal(settings("--no-language-model-only").textOnly, undefined);
});

test("the processor's settings, and the engine's cache", () => {
  const dotted = settings("--mm-processor-kwargs.size.longest_edge 512 --mm-processor-kwargs.do_image_splitting False");
  assert.deepEqual(dotted.processorArguments, { size: { longest_edge: 512 }, do_image_splitting: false });
  const model = { path: "m", vision: { path: "t", bidirectional: true } };
  for (const [line, cacheBytes] of [["--mm-processor-cache-gb 0.5", 2 ** 29], ["--mm-processor-cache-gb 0", 0], [""]]) {
    assert.deepEqual(engineSettings(model, valuesOf(line), {}).vision, { path: "t", bidirectional: true, cacheBytes });
  }
});

test("hosts are spelled as a URL has them, and one that could never match is refused", () => {
  const line = '--allowed-media-domains A.test. https://b.test/ c.test:80,bücher.test ["0x7f.1","::1"] [::1]:8080';
  const hosts = ["a.test", "b.test", "c.test:80", "xn--bcher-kva.test", "127.0.0.1", "[::1]", "[::1]:8080"];
  assert.deepEqual(settings(line).rules.domains, hosts);
  for (const host of ["*", "*.a.test", ".a.test", "a.test/images", "10.0.0.0/8", "me@a.test", "[]", ""]) {
    assert.throws(
      () => settings(`--allowed-media-domains=${host}`),
      /--allowed-media-domains (must be whole|is empty)/,
      host,
    );
  }
});

test("a blank or absent folder allows no file", () => {
  const folderOf = (path) => settings(`--allowed-local-media-path=${path}`);
  assert.equal(folderOf(relative(".", file(""))).rules.folder, file(""));
  for (const path of ["", file("absent"), file("plain", "")]) assert.equal(folderOf(path).rules.folder, undefined);
  assert.match(
    folderOf(file("absent")).warnings[0],
    /^--allowed-local-media-path has no effect: it must name a folder/,
  );
});

test("vLLM's variables set the timeout and forbid redirects", () => {
  const { rules } = settings("", { VLLM_IMAGE_FETCH_TIMEOUT: "30", VLLM_MEDIA_URL_ALLOW_REDIRECTS: "0" });
  assert.deepEqual([rules.timeoutMs, rules.followsRedirects], [30_000, false]);
  const faulty = settings("", { VLLM_IMAGE_FETCH_TIMEOUT: "5s", VLLM_MEDIA_URL_ALLOW_REDIRECTS: "" });
  assert.deepEqual([faulty.rules.timeoutMs, faulty.rules.followsRedirects], [5000, true]);
  assert.match(faulty.warnings.join(), /^VLLM_IMAGE_FETCH_TIMEOUT has no effect: it must be a number .*"5s"$/);
});

test("no value of a flag that used to be ignored stops the start", async () => {
  const names = ["limit-mm-per-prompt", "mm-processor-kwargs", "mm-processor-cache-gb", "allowed-local-media-path"];
  const texts = fc.oneof(
    fc.string(),
    fc.json(),
    fc.jsonValue().map((image) => JSON.stringify({ image })),
  );
  const property = fc.property(fc.constantFrom(...names), texts, (name, text) => {
    const { rules } = mediaSettings(parseFlags(serveFlags, [`--${name}=${text}`]).values, {});
    assert.ok(Number.isInteger(rules.imageLimit) && rules.imageLimit >= 0);
  });
  fc.assert(property, { seed: SEED, numRuns: 100 });
  const config = file("config.yaml", names.map((name) => `${name}: {image: 3}`).join("\n"));
  const { rules, warnings } = mediaSettings((await readSettings(["--config", config])).values, {});
  assert.deepEqual([rules.imageLimit, warnings.length], [3, 2]);
});
