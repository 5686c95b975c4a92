// An empty home and project for a coding agent, set up from docs/clients.md, with no way out but to the test's server.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** The packages that hold the agents' native executables, which need no install script. */
const PROGRAM_FOLDERS = [
  "@anthropic-ai/claude-code-linux-x64",
  "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin",
  "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/codex-path",
  "opencode-linux-x64-baseline/bin",
].map((folder) => join(process.env.PLUMBLINE_AGENTS ?? "", "node_modules", folder));

const PAGE = readFileSync(new URL("../../../docs/clients.md", import.meta.url), "utf8");

/** The code blocks under a heading. `file` is the path that ends the sentence before a block, if one does. */
function recipe(heading, url) {
  const [, section] = PAGE.match(new RegExp(`\n### ${heading}\n(.*?)\n##`, "s")) ?? assert.fail(`no ${heading} recipe`);
  return [...section.matchAll(/(?:`([^`\n]+)`:\n\n)?```\w+\n(.*?)```/gs)].map(([, file, text]) => ({
    file,
    text: text.replaceAll("http://127.0.0.1:8000", url),
  }));
}

/** Writes the recipe's files. Its shell commands come before each command that `run` is given. */
export async function workspace(heading, url) {
  const home = mkdtempSync(join(tmpdir(), "plumbline-agent-"));
  const project = join(home, "project");
  mkdirSync(project);
  const pathOf = (file) => (file.startsWith("~/") ? join(home, file.slice(2)) : join(project, file));
  const write = (file, text) => {
    mkdirSync(dirname(pathOf(file)), { recursive: true });
    writeFileSync(pathOf(file), text);
  };
  const blocks = recipe(heading, url);
  for (const { file, text } of blocks) if (file) write(file, text);
  const setUp = blocks.flatMap(({ file, text }) => (file ? [] : text));

  const wall = createServer((_, response) => response.writeHead(403).end());
  await once(wall.listen(0, "127.0.0.1"), "listening");
  const proxy = `http://127.0.0.1:${wall.address().port}`;
  const env = {
    HOME: home,
    PATH: [...PROGRAM_FOLDERS, "/usr/bin", "/bin"].join(":"),
    HTTP_PROXY: proxy,
    HTTPS_PROXY: proxy,
    NO_PROXY: "127.0.0.1",
  };

  return {
    pathOf,
    write,
    read: (file) => readFileSync(pathOf(file), "utf8"),
    async run(command) {
      const script = [...setUp, `exec env ${command}`].join("\n");
      const options = { cwd: project, env, stdio: ["ignore", "pipe", "pipe"], timeout: 100_000 };
      const child = spawn("sh", ["-ec", script], options);
      const textOf = async (stream) => (await stream.setEncoding("utf8").toArray()).join("");
      const [out, log, [status]] = await Promise.all([textOf(child.stdout), textOf(child.stderr), once(child, "exit")]);
      return { status, out, log };
    },
    remove() {
      wall.close();
      rmSync(home, { recursive: true, force: true });
    },
  };
}
