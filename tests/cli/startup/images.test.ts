// The flags for images, through a real server and engine with a tiny vision tower.

import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, mkdirSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { scratchFiles } from "../../support/scratch.ts";
import { dataUrl } from "../../support/seeing-server.ts";
import { ONE_CPU_THREAD, SLOW, startPlumbline, whenServing } from "../../support/server.ts";
import { writeTinyGguf } from "../../support/tiny-checkpoint.ts";
import { noisePng, writeTinyTower } from "../../support/tiny-tower.ts";
import { CHAT, postJson, user } from "../../support/wire.ts";

const file = scratchFiles();
/** 8 by 8 tokens at its own size. */
const PICTURE = noisePng(1, 64, 64);

test("each model follows its own flags, and says why it reads no images", SLOW, async () => {
  const weights = await writeTinyGguf(file(""), "qwen3-vl");
  const paths = {};
  for (const [name, without] of [["sees"], ["off"], ["broken", "mm.2.weight"]]) {
    mkdirSync(file(name));
    paths[name] = file(`${name}/model.gguf`);
    copyFileSync(weights, paths[name]);
    await writeTinyTower(file(`${name}/mmproj-model.gguf`), "qwen3vl_merger", { innerOutputs: [0], without });
  }
  const host = createServer((_, response) => response.end(PICTURE));
  await once(host.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${host.address().port}`;
  const server = await whenServing(
    startPlumbline([
      ...["serve", ...Object.values(paths), "--served-model-name", ...Object.keys(paths), "--port", "0"],
      ...[...ONE_CPU_THREAD, "--max-model-len", "512", "--enable-prompt-tokens-details"],
      ...["--mm-processor-kwargs", '{"min_pixels": 64, "max_pixels": 1024, "num_crops": 4}'],
      ...["--allowed-media-domains", address, "--allowed-local-media-path", file("sees")],
      ...["--per-model", JSON.stringify({ [paths.off]: { "language-model-only": true } })],
    ]),
  ).catch((error) => {
    host.close();
    throw error;
  });
  const ask = (model, url, more, status) => {
    const messages = [user([{ type: "image_url", image_url: { url } }])];
    return postJson(server, CHAT, { model, messages, max_tokens: 1, ...more }, status);
  };
  try {
    const { data } = await (await server.fetch("/v1/models")).json();
    assert.deepEqual(
      data.filter((card) => card.input_modalities).map(({ id }) => id),
      ["sees"],
    );
    assert.match(server.log(), /a setting in --mm-processor-kwargs has no effect.*"num_crops"/);
    assert.match(server.log(), /--allowed-media-domains has no effect on \S+off/);

    const { prompt_tokens: length } = (await ask("sees", dataUrl(PICTURE))).usage;
    for (const url of [`http://${address}/`, pathToFileURL(file("sees/a.png", PICTURE)).href]) {
      const { usage } = await ask("sees", url);
      assert.deepEqual([usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens], [length, length - 1]);
    }
    const whole = await ask("sees", dataUrl(PICTURE), { mm_processor_kwargs: { max_pixels: 4096 } });
    assert.equal(whole.usage.prompt_tokens - length, 8 * 8 - 4 * 4);

    for (const [model, bytes, more, message] of [
      ["sees", PICTURE.subarray(0, 999), {}, /^messages\[0\].content\[0\]: /],
      ["sees", PICTURE, { mm_processor_kwargs: { max_pixels: -1 } }, /^mm_processor_kwargs: max_pixels must be/],
      ["off", PICTURE, {}, /only text.*started with --language-model-only/],
      ["broken", PICTURE, {}, /only text.*tower could not be loaded/],
    ]) {
      assert.match((await ask(model, dataUrl(bytes), more, 400)).error.message, message);
    }
  } finally {
    host.close();
    await server.stop();
  }
});
