// The requests that `plumbline check` sends.

import { at } from "../client/json.ts";
import { callsIn } from "../client/turn.ts";
import type { Answered, ChatBody } from "./exchange.ts";

function tool(name: string, description: string): ChatBody {
  const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
  return { type: "function", function: { name, description, parameters } };
}

export const WEATHER = "get_weather";
export const CLOCK = "get_time";
export const COLOURS = ["teal", "ochre"];

const tools = [tool(WEATHER, "Gives the weather in a city."), tool(CLOCK, "Gives the time in a city.")];
const asking = (content: string): { messages: ChatBody[] } => ({ messages: [{ role: "user", content }] });
const sum = asking("What is 17 + 25? Answer in one short sentence.");
const weather = { ...asking("What is the weather in Paris? Use a tool."), tools };
const twoCities = { ...asking("Get the weather in Paris and in Oslo. Make both tool calls at once."), tools };
const schema = {
  type: "object",
  properties: { colour: { type: "string", enum: COLOURS } },
  required: ["colour"],
  additionalProperties: false,
};

/** A request that tests a limit asks the model for the opposite, so that only the server can make it comply. */
export const PROBES = {
  text: sum,
  cut: { ...sum, max_tokens: 6 },
  call: weather,
  required: { ...asking("Say hello."), tools, tool_choice: "required" },
  none: { ...weather, tool_choice: "none" },
  named: { ...weather, tool_choice: { type: "function", function: { name: CLOCK } } },
  cutCall: { ...weather, tool_choice: "required", max_tokens: 16 },
  schema: {
    ...asking("Name a colour."),
    response_format: { type: "json_schema", json_schema: { name: "colour", strict: true, schema } },
  },
  parallel: twoCities,
  single: { ...twoCities, parallel_tool_calls: false },
} as const satisfies Record<string, ChatBody>;

export type Probe = keyof typeof PROBES;

/** These are also sent as streams. The cut one asks for no usage, to see whether it comes anyway. */
export const STREAMED: readonly Probe[] = ["text", "cut", "call", "required"];

export function asStream(request: ChatBody, probe: Probe): ChatBody {
  return { ...request, stream: true, ...(probe !== "cut" && { stream_options: { include_usage: true } }) };
}

/** An agent's next request: the server's own message, untouched, and a result for each call. */
export function nextTurn({ request, parts }: Answered): ChatBody {
  const results = callsIn(parts).map((call) => ({ role: "tool", tool_call_id: at(call, "id"), content: "18 C" }));
  return { ...request, messages: [...(request.messages as unknown[]), ...parts, ...results], tool_choice: "auto" };
}

/** Bodies that a client might send by mistake, by what is wrong with them. */
export function mistakes(model: string): Record<string, string> {
  const having = (fields: ChatBody): string => JSON.stringify({ model, max_tokens: 1, ...sum, ...fields });
  return {
    "broken JSON": having({}).slice(0, -1),
    "no messages": having({ messages: undefined }),
    "a word as the temperature": having({ temperature: "warm" }),
    "a tool with no name": having({ tools: [{ type: "function", function: {} }] }),
  };
}
