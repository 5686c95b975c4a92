// The models and files that a recording is made with, and replayed with. Changing one changes the recorded answers.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ENDLESS, scriptedModel } from "../support/scripted-model.ts";
import { ONE_CPU_THREAD, plumblineCommand, startPlumbline, whenServing } from "../support/server.ts";
import { call, TEMPLATE, thought } from "../support/template.ts";
import { writeTinyCheckpoint } from "../support/tiny-checkpoint.ts";
import { writeTinyBert } from "../support/tiny-pooling-models.ts";

/** A prompt with the character U+0001 in it gets the first, one with U+0002 the second, and so on. */
const SCRIPTS = {
  greet: "Hello there.",
  think: `${thought("Add them.")}4`,
  call: `${thought("Ask.")}${call("weather", { city: "Oslo" })}`,
  json: '{"city":"Oslo"}',
  endless: ENDLESS,
};

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

export const readLines = (url) =>
  readFileSync(url, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

/** A temporary folder with the models in it. In a recording, `{root}` stands for its path. */
export async function createStage() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "plumbline-compatibility-")));
  const scripted = await scriptedModel(SCRIPTS);
  copyFileSync(scripted.path, join(root, "chat.gguf"));
  scripted.remove();
  writeTinyCheckpoint(join(root, "qwen3"), "qwen3");
  writeTinyBert(join(root, "embedder"));
  writeTinyBert(join(root, "reranker"), { scores: true });
  writeFileSync(join(root, "template.jinja"), TEMPLATE);
  writeFileSync(join(root, "keys"), "# One a line\nsecond-key\n");
  writeFileSync(join(root, "config.yaml"), `model: ${root}/chat.gguf\nmax_model_len: 1k\nenforce-eager: yes\n`);
  const env = {
    ...{ HF_HOME: join(root, "hf"), HF_HUB_CACHE: "", HUGGINGFACE_HUB_CACHE: "", HF_HUB_OFFLINE: "1" },
    PLUMBLINE_CACHE: join(root, "cache"),
  };
  const fill = (text) => text.replaceAll("{root}", root);
  const mask = (text) => text.replaceAll(root, "{root}");
  return {
    root,
    fill,
    mask,
    /** Starts a `serve` command line on a free port. */
    serve: (words) => whenServing(startPlumbline([...words.map(fill), "--port", "0", ...ONE_CPU_THREAD], env)),
    /** Runs a command that must succeed, and gives what it printed. */
    async run(words, moreEnv = {}) {
      const [program, ...rest] = [...plumblineCommand(), ...words.map(fill)];
      const child = spawn(program, rest, { env: { ...process.env, ...env, ...moreEnv }, stdio: "pipe" });
      const output = { stdout: "", stderr: "" };
      for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (output[name] += text));
      assert.equal((await once(child, "close"))[0], 0, output.stderr);
      return mask(output.stdout);
    },
    writeCertificate() {
      const key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(" ");
      execFileSync("openssl", [...key, "-keyout", "key.pem", "-out", "cert.pem"], { cwd: root, stdio: "ignore" });
    },
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
}

/** The server that recorded requests go to. */
export const THREE_MODELS = [
  ..."serve {root}/chat.gguf {root}/embedder {root}/reranker".split(" "),
  ..."--served-model-name chat embedder reranker --enable-prompt-tokens-details".split(" "),
];
