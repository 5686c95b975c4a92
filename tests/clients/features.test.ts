// Real SDKs use what a plain tool loop does not: schemas, usage, tool search and lists.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { SLOW, startScripted, suiteServer } from "../support/server.ts";
import { call } from "../support/template.ts";
import { needsClients, PARAMETERS, WEATHER } from "./tool-loop.ts";

const model = "test";
const apiKey = "none";

describe("beyond a tool loop,", { skip: needsClients() }, () => {
  const server = suiteServer(() =>
    startScripted({
      prose: "No JSON here.",
      search: call("tool_search", { query: "weather" }),
      afterTool: call("weather", { city: "Zürich" }),
    }),
  );
  const responses = async () => new (await import("openai")).OpenAI({ baseURL: `${server.url}/v1`, apiKey }).responses;

  test("the documented recipe for @ai-sdk/openai-compatible gets its schema enforced, and usage", SLOW, async () => {
    const page = readFileSync(new URL("../../docs/clients.md", import.meta.url), "utf8");
    const [, recipe] = page.match(/\| `(createOpenAICompatible\(.*?)` \|/);
    const connect = new Function("createOpenAICompatible", "baseURL", "apiKey", "model", `return ${recipe}`);
    const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
    const [{ Output, streamText }, { z }] = [await import("ai"), await import("zod")];
    const result = streamText({
      model: connect(createOpenAICompatible, `${server.url}/v1`, apiKey, model),
      prompt: "Hi",
      output: Output.object({ schema: z.object({ sky: z.enum(["clear"]) }) }),
      maxOutputTokens: 200,
    });
    assert.deepEqual(await result.output, { sky: "clear" });
    assert.equal((await result.usage).inputTokens, 21);
  });

  test("openai runs a tool search over a stream", SLOW, async () => {
    const client = await responses();
    const tools = [{ type: "tool_search", execution: "client" }];
    const { id, output } = await client.stream({ model, tools, input: server.cue.search }).finalResponse();
    assert.deepEqual([output[0].type, output[0].arguments], ["tool_search_call", { query: "weather" }]);
    const found = [{ type: "function", ...WEATHER, parameters: PARAMETERS, defer_loading: true }];
    const input = [{ type: "tool_search_output", call_id: output[0].call_id, execution: "client", tools: found }];
    const [made] = (await client.stream({ model, tools, previous_response_id: id, input }).finalResponse()).output;
    assert.deepEqual([made.name, JSON.parse(made.arguments)], ["weather", { city: "Zürich" }]);
  });

  test("openai counts a request's tokens, and pages through its input items", SLOW, async () => {
    const client = await responses();
    const input = [..."abcde"].map((content) => ({ role: "user", content }));
    const { id, usage } = await client.create({ model, input });
    assert.equal((await client.inputTokens.count({ model, input })).input_tokens, usage.input_tokens);
    const items = await Array.fromAsync(client.inputItems.list(id, { limit: 2 }));
    assert.equal(items.map((item) => item.content[0].text).join(""), "edcba");
  });
});
