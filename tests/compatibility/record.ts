// Records how a release behaves into a folder named for its version, for compatibility.test.ts to replay:
//   PLUMBLINE_EXECUTABLE=path/to/release bun tests/compatibility/record.ts

import assert from "node:assert/strict";
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startMockHub } from "../support/mock-hub.ts";
import { ONE_CPU_THREAD } from "../support/server.ts";
import { observe, observeMetrics, observeStart } from "./observe.ts";
import { BATCH, COMMAND_LINES, REQUESTS, STORED_MODELS } from "./scenario.ts";
import { createStage, sha256, THREE_MODELS } from "./stage.ts";

const stage = await createStage();
const folder = fileURLToPath(new URL(`${(await stage.run(["--version"])).trim()}/`, import.meta.url));
const write = (name, lines) => writeFileSync(join(folder, name), `${lines.join("\n")}\n`);
const writeJson = (name, items) =>
  write(
    name,
    items.map((item) => JSON.stringify(item)),
  );
const pathsUnder = (top) =>
  readdirSync(join(stage.root, top), { recursive: true })
    .filter((path) => !lstatSync(join(stage.root, top, path)).isDirectory())
    .sort();

/** Pulls the models from a mock hub, removes their safetensors, and notes every file that is left. */
async function recordStore() {
  const hub = await startMockHub();
  for (const [name, flags] of STORED_MODELS) {
    const files = pathsUnder(name).map((path) => [path, readFileSync(join(stage.root, name, path))]);
    hub.publish(`acme/${name}`, Object.fromEntries(files));
    await stage.run(["pull", `acme/${name}`, ...flags], { HF_ENDPOINT: hub.url, HF_HUB_OFFLINE: "" });
  }
  await hub.stop();
  await stage.run(["rm", ...new Set(STORED_MODELS.map(([name]) => `acme/${name}`)), "--only", "safetensors"]);
  const tops = ["hf/hub", "cache/models", "cache/downloads"];
  const files = tops.flatMap((top) => pathsUnder(top).map((path) => `${top}/${path}`));
  const describe = (path) => {
    const file = join(stage.root, path);
    if (lstatSync(file).isSymbolicLink()) return { path, link: readlinkSync(file) };
    if (path.endsWith(".gguf")) return { path, sha256: sha256(readFileSync(file)) };
    return { path, text: stage.mask(readFileSync(file, "utf8")) };
  };
  writeJson("store.jsonl", files.map(describe));
}

async function recordStoreUses() {
  const uses = [];
  for (const [name, flags, request] of STORED_MODELS) {
    const words = ["serve", `acme/${name}`, ...flags];
    const server = await stage.serve(words);
    uses.push({ words, request, answer: await observe(server, request) });
    await server.stop();
  }
  writeJson("batch-input.jsonl", BATCH);
  const files = ["-i", join(folder, "batch-input.jsonl"), "-o", "{root}/out.jsonl"];
  await stage.run(["run-batch", "acme/qwen3", ...files, ...ONE_CPU_THREAD]);
  writeFileSync(join(folder, "batch-output.jsonl"), readFileSync(join(stage.root, "out.jsonl")));
  const commands = ["pull acme/embedder", "list", "rm acme/qwen3 --dry-run", "rm acme/reranker --only converted"];
  for (const words of commands.map((line) => line.split(" "))) uses.push({ words, prints: await stage.run(words) });
  writeJson("store-uses.jsonl", uses);
}

async function recordRequests() {
  const server = await stage.serve(THREE_MODELS);
  const [exchanges, memory] = [[], {}];
  for (const request of REQUESTS) exchanges.push({ request, answer: await observe(server, request, memory) });
  writeJson("requests.jsonl", exchanges);
  write("metrics.txt", await observeMetrics(server));
  const { paths } = await (await server.fetch("/openapi.json")).json();
  await server.stop();
  const isSent = (route) => REQUESTS.some(({ path }) => new RegExp(`^${route.replace(/\{.*/, ".+")}$`).test(path));
  assert.deepEqual(
    Object.keys(paths).filter((route) => !isSent(route)),
    [],
    "scenario.ts must have a request for every route",
  );
}

async function recordCommandLines() {
  const named = (await stage.run(["serve", "--help"])).matchAll(/^ {2}(?:-\w+, )?(--[\w-]+)/gm);
  const used = `${[...COMMAND_LINES.flat(), ...ONE_CPU_THREAD, "--port"].join(" ")} `.replaceAll("_", "-");
  const unused = [...named].map(([, flag]) => flag).filter((flag) => !new RegExp(`${flag}[ =.]`).test(used));
  assert.deepEqual(unused, [], "scenario.ts must use every flag");
  const starts = [];
  for (const words of COMMAND_LINES) starts.push({ words, start: await observeStart(stage, words) });
  writeJson("command-lines.jsonl", starts);
}

try {
  mkdirSync(folder, { recursive: true });
  await recordStore();
  await recordStoreUses();
  await recordRequests();
  await recordCommandLines();
} finally {
  stage.remove();
}
