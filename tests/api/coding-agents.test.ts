// Requests in the forms that Codex CLI and opencode send.

import assert from "node:assert/strict";
import { test } from "node:test";
import { markerId } from "../support/byte-vocabulary.ts";
import { fakeServer } from "../support/fake-server.ts";
import { call, thought } from "../support/template.ts";
import { CHAT, foldChat, postStream, withoutIds } from "../support/wire.ts";

// These requests have the structure and keys that each agent sent to this server. The texts are our own.

const agentModel = (name, input) =>
  fakeServer((job) =>
    job.prompt.includes(markerId("<tool_response>")) ? "All done." : thought("Try it.") + call(name, input),
  );

test("Codex CLI 0.177 calls an MCP tool that returns an image", async () => {
  const server = agentModel("snap", { of: "x" });
  const said = (role, ...texts) => ({
    type: "message",
    id: "msg_1",
    role,
    content: texts.map((text) => ({ type: "input_text", text })),
  });
  const declared = (name, properties) => ({
    type: "function",
    name,
    description: name,
    strict: false,
    parameters: { type: "object", properties, required: [], additionalProperties: false },
  });
  const request = {
    model: "test",
    input: [
      said("developer", "You write code."),
      said("developer", "Skills.", "Permissions."),
      said("user", "The folder."),
      said("user", "Do it."),
    ],
    tools: [
      declared("exec_command", { cmd: { type: "string" } }),
      {
        type: "namespace",
        name: "mcp__pics",
        description: "Pictures.",
        tools: [declared("snap", { of: { type: "string" } })],
      },
      { type: "namespace", name: "goals", description: "Goals.", tools: [declared("get_goal", {})] },
      { type: "web_search", external_web_access: false },
    ],
    tool_choice: "auto",
    parallel_tool_calls: true,
    reasoning: { summary: "auto" },
    store: false,
    include: ["reasoning.encrypted_content"],
    prompt_cache_key: "01a2",
    client_metadata: { turn_id: "01a2" },
  };
  const itemsOf = async () =>
    (await postStream(server, "/v1/responses", request)).flatMap(({ type, item }) =>
      type === "response.output_item.done" ? item : [],
    );

  const [{ status: _, ...thinking }, made] = await itemsOf();
  assert.deepEqual(withoutIds(made), {
    type: "function_call",
    status: "completed",
    namespace: "mcp__pics",
    name: "snap",
    arguments: '{"of":"x"}',
  });
  const firstPrompt = server.lastPrompt();
  assert.match(firstPrompt, /You write code\..*Skills\.\nPermissions\..*The folder\..*Do it\./s);

  const output = [
    { type: "input_text", text: "snapped" },
    { type: "input_image", image_url: "data:image/png;base64,iVBO", detail: "high" },
  ];
  request.input.push(thinking, made, { type: "function_call_output", id: "fco_1", call_id: made.call_id, output });
  assert.equal((await itemsOf())[0].content[0].text, "All done.");
  assert.ok(server.lastPrompt().startsWith(`${firstPrompt}${thought("Try it.")}`), "the prompt only grows");
  assert.match(server.lastPrompt(), /snapped\n\[Omitted: content of type "input_image"/);
});

test("opencode 1.19 runs a shell command, with an output limit far above the context", async () => {
  const server = agentModel("bash", { command: "ls" });
  const timeout = { type: "integer", exclusiveMinimum: 0, minimum: -9007199254740991, maximum: 9007199254740991 };
  const parameters = {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    properties: { command: { type: "string" }, timeout, format: { type: "string", enum: ["text"], default: "text" } },
    required: ["command"],
  };
  const request = {
    model: "test",
    max_tokens: 32000,
    messages: [
      { role: "system", content: "You write code." },
      { role: "user", content: "Do it." },
    ],
    tools: [{ type: "function", function: { name: "bash", description: "Runs a command.", parameters } }],
    tool_choice: "auto",
    stream_options: { include_usage: true },
  };
  const turn = async () => foldChat(await postStream(server, CHAT, request)).choices[0].message;

  const { reasoning, tool_calls } = await turn();
  const firstPrompt = server.lastPrompt();
  request.messages.push(
    { role: "assistant", content: "", reasoning_content: reasoning, tool_calls },
    { role: "tool", tool_call_id: tool_calls[0].id, content: "a.txt\n" },
  );
  assert.equal((await turn()).content, "All done.");
  assert.ok(server.lastPrompt().startsWith(`${firstPrompt}${thought("Try it.")}`), "the prompt only grows");
});
