// A mock OpenAI-compatible server, whose replies a test can spoil.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { plumblineCommand } from "../../support/server.ts";

const THOUGHT = "Let me add the two numbers.";

export const callTo = (name, id = "a") => ({ id, type: "function", function: { name, arguments: '{"city":"Paris"}' } });

/** What a willing model behind a correct server says. */
function messageFor({ messages, tools, tool_choice: choice, response_format, parallel_tool_calls, max_tokens }) {
  const base = { role: "assistant", content: null, refusal: null, reasoning: THOUGHT };
  if (max_tokens < 20) return { ...base, reasoning: THOUGHT.slice(0, 10) };
  if (response_format) return { ...base, content: '{"colour": "teal"}' };
  if (!tools || choice === "none") return { ...base, content: "It is 42." };
  const twice = messages[0].content.includes("Oslo") && parallel_tool_calls !== false;
  const name = choice?.function?.name ?? "get_weather";
  return { ...base, tool_calls: twice ? [callTo(name), callTo(name, "b")] : [callTo(name)] };
}

const HEAD = { id: "1", created: 1, model: "mock" };

function chunksOf({ choices: [{ message, finish_reason }], usage }, request) {
  const object = "chat.completion.chunk";
  const chunk = (delta, reason = null) => ({ ...HEAD, object, choices: [{ index: 0, delta, finish_reason: reason }] });
  const calls = (message.tool_calls ?? []).flatMap((call, index) => [
    { index, ...call, function: { name: call.function.name, arguments: "" } },
    { index, function: { arguments: call.function.arguments } },
  ]);
  return [
    chunk({ role: "assistant" }),
    chunk({ reasoning: message.reasoning }),
    chunk({ content: message.content }),
    ...calls.map((call) => chunk({ tool_calls: [call] })),
    chunk({}, finish_reason),
    ...(request.stream_options ? [{ ...HEAD, object, choices: [], usage }] : []),
    "[DONE]",
  ];
}

function readRequest(body) {
  try {
    const request = JSON.parse(body);
    return request.messages && request.temperature === 0 ? request : undefined;
  } catch {
    return undefined;
  }
}

/**
 * A correct server, but for `quirks`. Each changes its first argument: `request` before it is answered, then `message`,
 * `body`, `chunks` or `error`. `reply` may answer in the server's place, by returning true.
 */
export async function startMock(quirks = {}) {
  const server = createServer(async (incoming, response) => {
    const request = readRequest(await text(incoming));
    const json = (status, value) => response.writeHead(status).end(JSON.stringify(value));
    if (quirks.reply?.(response, request, incoming)) return;
    if (incoming.url === "/v1/models") return json(200, { data: [{ id: quirks.model ?? "mock" }] });
    if (request === undefined) {
      const refusal = {
        status: 400,
        error: { message: "No.", type: "invalid_request_error", param: null, code: null },
      };
      quirks.error?.(refusal);
      return json(refusal.status, { error: refusal.error });
    }
    quirks.request?.(request);
    const message = messageFor(request);
    quirks.message?.(message, request);
    const finish_reason = request.max_tokens < 20 ? "length" : message.tool_calls?.length ? "tool_calls" : "stop";
    const usage = { prompt_tokens: 1, completion_tokens: 2, total_tokens: 3 };
    const choices = [{ index: 0, message, logprobs: null, finish_reason }];
    const body = { ...HEAD, object: "chat.completion", choices, usage };
    quirks.body?.(body, request);
    if (!request.stream) return json(200, body);
    const chunks = chunksOf(body, request);
    quirks.chunks?.(chunks);
    const events = chunks.map((chunk) => `data:${typeof chunk === "string" ? chunk : JSON.stringify(chunk)}\r\n\r\n`);
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`: hello\r\n\r\n${events.join("")}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/** Runs the command. `titles(result)` lists the rows of its table that have that result. */
export async function runCheck(...words) {
  const [program, ...rest] = [...plumblineCommand(), "check", ...words];
  const child = spawn(program, rest, { stdio: ["ignore", "pipe", "pipe"] });
  const [out, errors, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  const titles = (result) =>
    [...out.matchAll(new RegExp(`^(\\S.*?) {2,}${result}\\b`, "gm"))].map(([, title]) => title);
  return { status, text: out + errors, titles };
}

export async function checkMock(quirks, ...flags) {
  const mock = await startMock(quirks);
  return runCheck(mock.url, ...flags).finally(mock.stop);
}
