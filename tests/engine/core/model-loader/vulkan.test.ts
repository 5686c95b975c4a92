// --device vulkan on lavapipe, Mesa's software driver, against the CPU.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { hasPart } from "../../../../ffi/unpack.ts";
import { EFFORT } from "../../../support/fuzz.ts";
import { tinyModels } from "../../../support/in-process.ts";
import { skipUnless } from "../../../support/needs.ts";
import { assertClose } from "../../../support/pooling.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { startServer } from "../../../support/server.ts";
import { writeTinyBert } from "../../../support/tiny-pooling-models.ts";
import { COMPLETIONS, postJson } from "../../../support/wire.ts";

const [file, tiny] = [scratchFiles(), tinyModels()];
const installed = ["lvp_icd.x86_64.json", "lvp_icd.json"].map((name) => `/usr/share/vulkan/icd.d/${name}`);
const driver = process.env.PLUMBLINE_LAVAPIPE ?? installed.find(existsSync);
/** The lavapipe of Mesa 22.3, which has Vulkan 1.3, crashes on mixtures of experts. */
const runsMixtures = () => !/"api_version": *"1\.[0-3]\./.test(readFileSync(driver, "utf8"));
const skip =
  process.arch !== "x64" || skipUnless(driver && hasPart("vulkan"), "mesa-vulkan-drivers, and a build with Vulkan");
const options = { timeout: 600_000, skip };
/**
 * ggml passes over a software driver unless it is named. With lavapipe's cooperative matrices, its product of experts
 * is wrong for more than 8 tokens.
 */
const lavapipe = { VK_ICD_FILENAMES: driver, GGML_VK_VISIBLE_DEVICES: "0", GGML_VK_DISABLE_COOPMAT: "1" };
const small = ["--max-model-len", "256", "--kv-cache-tokens", "256", "--max-num-batched-tokens", "32"];

for (const architecture of ["qwen3", ...(EFFORT > 1 && !skip && runsMixtures() ? ["qwen3.6-moe", "gpt-oss"] : [])]) {
  test(
    `${architecture}: requests at once have the CPU's logprobs, and paged attention is declined`,
    options,
    async (context) => {
      const path = await tiny(architecture);
      const server = await startServer(path, ["--device", "vulkan", "--paged-attention", ...small], lavapipe);
      context.after(() => server.stop());
      const cpu = await startServer(path, ["--device", "auto", "--kv-cache-dtype", "f32"], {
        ...lavapipe,
        CUDA_VISIBLE_DEVICES: "",
      });
      context.after(() => cpu.stop());
      assert.match(cpu.log(), /Running on the CPU/);
      assert.match(
        server.log(),
        /Running on llvmpipe.*\nWarning: .* not yet on a real GPU.*\n.*paged attention is off.* for CUDA/,
      );
      assert.doesNotMatch(server.log(), /stay on the CPU/);

      const prompts = ["One prompt, and its end", "One prompt, and quite another end, which takes a second step"];
      const ask = (prompt) =>
        postJson(server, COMPLETIONS, { prompt, temperature: 0, max_tokens: 8, logprobs: 0, return_token_ids: true });
      for (const { choices } of await Promise.all(prompts.map(ask))) {
        const scoring = {
          prompt: [...choices[0].prompt_token_ids, ...choices[0].token_ids],
          echo: true,
          max_tokens: 0,
          logprobs: 0,
        };
        const due = (await postJson(cpu, COMPLETIONS, scoring)).choices[0].logprobs.token_logprobs.slice(-8);
        const gaps = due.map((logprob, at) => Math.abs(logprob - choices[0].logprobs.token_logprobs[at]));
        console.log(`${architecture} on Vulkan: largest logprob error ${Math.max(...gaps).toFixed(4)}`);
        assertClose(choices[0].logprobs.token_logprobs, due, 0.1);
      }
    },
  );
}

test("an encoder gives the CPU's embeddings", { ...options, skip: skip || EFFORT <= 1 }, async () => {
  const path = writeTinyBert(file("bert"));
  const embed = async (device) => {
    const server = await startServer(path, ["--device", device], { ...lavapipe, PLUMBLINE_CACHE: file("cache") });
    const { data } = await postJson(server, "/v1/embeddings", { input: [[5, 9, 12]] }).finally(() => server.stop());
    return data.map(({ embedding }) => embedding);
  };
  assertClose(await embed("vulkan"), await embed("cpu"));
});

test("what is missing is named, and the CPU is not used instead", options, async () => {
  const path = await tiny("qwen3");
  const refuses = (env, pattern, ...flags) =>
    assert.rejects(startServer(path, ["--device", "vulkan", ...flags], { ...lavapipe, ...env }), pattern);
  const unnamed = { GGML_VK_VISIBLE_DEVICES: undefined };
  file("libvulkan.so.1", "not a library");
  await refuses({ LD_LIBRARY_PATH: file("") }, /vulkan cannot be met: Vulkan's loader.* libvulkan1/);
  await refuses({ ...unnamed, VK_ICD_FILENAMES: file("absent.json") }, /found no GPU; install a driver/);
  await refuses(unnamed, /found no GPU; install a driver/);
  await refuses({ GGML_VK_VISIBLE_DEVICES: "7" }, /GGML_VK_VISIBLE_DEVICES="7"; unset it/);
  await refuses({}, /is 2, but the number of Vulkan GPUs is 1/, "-tp", "2");
});
