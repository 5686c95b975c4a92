// Conversations to render, and a way to render them with Jinja2 for comparison.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { python } from "../../support/needs.ts";
import { assistant, user } from "./support.ts";

export const TOOLS = [
  {
    name: "search",
    description: " Finds things, <b>fast</b> & 'well'. é日本 ",
    parameters: {
      type: "object",
      title: "Search",
      properties: {
        query: { type: "string", description: 'What to "find"' },
        items: { type: "array", items: { type: "string" }, default: [] },
        limit: { type: ["integer", "null"], default: null, minimum: 0.5, maximum: 1e-7 + 9 },
        Mode: { type: "string", enum: ["a", "b"], default: "a", nullable: true },
        exact: { type: "boolean", default: false },
        either: { oneOf: [{ type: "string", description: "Text" }, { type: "number" }] },
        bare: { type: "array" },
        box: {
          type: "object",
          properties: { keys: { type: "number" }, get: { $ref: "#/$defs/N" } },
          required: ["keys"],
        },
      },
      required: ["query"],
      additionalProperties: false,
      $defs: { N: { type: "number" } },
    },
  },
  { name: "ping", description: "Pings.", parameters: { type: "object", properties: {} } },
];

const ARGUMENTS = String.raw`{"query":"a \"b\"\n\u00e9 <c>","10":1.0,"2":12345678901234567890,"exact":true,"limit":null,"box":{"z":[1e-7,2.50,1e22,-0.0],"a":{}},"items":["x"]}`;
export const call = (number, name = "search", text = ARGUMENTS) => ({ id: `call0000${number}`, name, arguments: text });
export const result = (number, text) => ({ role: "tool", callId: `call0000${number}`, text });
export const system = (text) => ({ role: "system", text });

/** Conversations that a template should take as they are. */
export const CONVERSATIONS = {
  greeting: [user("Hello")],
  history: [system(" Be brief.\n"), user("\ufeff Hi 🙂\u0085"), assistant("\nYes?\n"), user("Go on")],
  thoughtInText: [user("Hi"), assistant("<think>\nHm.\n</think>\n\nYes?"), user("Go on")],
  call: [system("Be brief."), user("Find it"), assistant("", [call(1)]), result(1, '{"found": "é"}\n')],
  laterTurn: [
    user("Up?"),
    assistant("", [call(1, "ping", "{}")]),
    result(1, "pong"),
    assistant("It is."),
    user("Find it"),
  ],
  reasoning: [
    user("Find it"),
    assistant("", [call(1)], "\nA plan.\n"),
    result(1, "none"),
    assistant("", [call(2)], "Again."),
    result(2, "one"),
  ],
  parallel: [user("Both"), assistant("On it.", [call(1), call(2, "ping", "{}")]), result(1, "none"), result(2, "pong")],
};

/** What a client of Transformers would pass for a request. */
export function transformersVariables({ messages, tools, templateArguments }) {
  const convert = ({ role, text, reasoning, calls, callId }) => ({
    role,
    content: text,
    reasoning_content: reasoning,
    thinking: reasoning,
    tool_calls: calls?.length ? calls.map(({ id, ...rest }) => ({ id, type: "function", function: rest })) : undefined,
    tool_call_id: callId,
  });
  return {
    ...templateArguments,
    messages: messages.map(convert),
    tools: tools.length > 0 ? tools.map((tool) => ({ type: "function", function: tool })) : null,
    add_generation_prompt: true,
  };
}

/** Each job is `[template, variables as JSON text]`. Gives texts, and `{error}` where Jinja2 raised. */
export function renderInPython(jobs) {
  const script = fileURLToPath(new URL("render.py", import.meta.url));
  return JSON.parse(
    execFileSync(python, [script], { input: JSON.stringify(jobs), encoding: "utf8", maxBuffer: 2 ** 28 }),
  );
}
