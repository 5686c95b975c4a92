// A mock server that streams what a test tells it to, and a way to run a command against it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { plumblineCommand } from "../../support/server.ts";

export const event = (chunk) => `data: ${typeof chunk === "string" ? chunk : JSON.stringify(chunk)}\n\n`;
export const delta = (fields) => event({ choices: [{ index: 0, delta: fields, finish_reason: null }] });
export const finish = (reason) => event({ choices: [{ index: 0, delta: {}, finish_reason: reason }] });
export const usage = (input, output, more) =>
  event({ choices: [], usage: { prompt_tokens: input, completion_tokens: output, ...more } });
export const DONE = event("[DONE]");
export const saying = (content) => delta({ content }) + finish("stop") + DONE;

/** `answer(body, response, number)` gives a whole stream, or nothing if it answers by itself. */
export async function startMock(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    if (incoming.url === "/v1/models") return response.end('{"data": [{"id": "mock"}]}');
    const body = JSON.parse(await text(incoming));
    const stream = answer(body, response, requests.push({ path: incoming.url, headers: incoming.headers, body }));
    if (typeof stream === "string") response.end(stream);
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 1024 }), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    [Symbol.dispose]() {
      server.closeAllConnections();
      server.close();
    },
  };
}

export const cleanEnv = { ...process.env, VLLM_API_KEY: "", NO_COLOR: "", TERM: "xterm" };

/** Starts a command with `input` on a pipe. `done` gives its outcome. */
export function start(words, { input = "", env } = {}) {
  const [program, ...rest] = [...plumblineCommand(), ...words];
  const child = spawn(program, rest, { env: { ...cleanEnv, ...env } });
  child.stdin.on("error", () => {}).end(input);
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (part) => (seen[name] += part));
  return { child, done: once(child, "close").then(([status]) => ({ status, ...seen })) };
}

export const run = (words, options) => start(words, options).done;
