// Real SDKs and agent frameworks each finish a streamed tool loop.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SLOW, suiteServer } from "../support/server.ts";
import {
  assertToolLoop,
  needsClients,
  PARAMETERS,
  QUESTION,
  startHaltingWeatherModel,
  startWeatherModel,
  THOUGHT,
  WEATHER,
} from "./tool-loop.ts";

const model = "test";
const apiKey = "none";
const asked = { role: "user", content: QUESTION };

// Each test imports its own client, so that this file loads, and can say that it skipped, when they are absent.
function testEveryClient(server) {
  const v1 = () => ({ baseURL: `${server.url}/v1`, apiKey });
  const loopTest = (name, loop) => test(name, SLOW, () => assertToolLoop(loop));
  const citySchema = async () => {
    const { z } = await import("zod");
    return z.object({ city: z.string() });
  };

  loopTest("openai, with chat.completions.runTools", async (weather) => {
    const { OpenAI } = await import("openai");
    const tools = [
      { type: "function", function: { ...WEATHER, parameters: PARAMETERS, function: weather, parse: JSON.parse } },
    ];
    return new OpenAI(v1()).chat.completions.runTools({ model, messages: [asked], tools, stream: true }).finalContent();
  });

  for (const stateful of [false, true]) {
    loopTest(
      `openai, with responses.stream and ${stateful ? "previous_response_id" : "replayed items"}`,
      async (weather) => {
        const { responses } = new (await import("openai")).OpenAI(v1());
        const tools = [{ type: "function", ...WEATHER, parameters: PARAMETERS, strict: true }];
        const { id, output } = await responses.stream({ model, input: [asked], tools }).finalResponse();
        const [thinking, { call_id, parsed_arguments }] = output;
        assert.equal(thinking.content[0].text, THOUGHT);
        const result = { type: "function_call_output", call_id, output: weather(parsed_arguments) };
        const next = stateful ? { previous_response_id: id, input: [result] } : { input: [asked, ...output, result] };
        return (await responses.stream({ model, tools, ...next }).finalResponse()).output_text;
      },
    );
  }

  loopTest("@anthropic-ai/sdk, with messages.stream", async (weather) => {
    const { messages } = new (await import("@anthropic-ai/sdk")).Anthropic({ baseURL: server.url, apiKey });
    const request = { model, max_tokens: 1024, tools: [{ ...WEATHER, input_schema: PARAMETERS }] };
    const { content } = await messages.stream({ ...request, messages: [asked] }).finalMessage();
    const [{ thinking }, { id, input }] = content;
    assert.equal(thinking, THOUGHT);
    const result = { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: weather(input) }] };
    return messages.stream({ ...request, messages: [asked, { role: "assistant", content }, result] }).finalText();
  });

  loopTest("cohere-ai, with chatStream", async (weather) => {
    const cohere = new (await import("cohere-ai")).CohereClientV2({ baseUrl: server.url, token: apiKey });
    const tools = [{ type: "function", function: { ...WEATHER, parameters: PARAMETERS } }];
    const turn = async (messages) => {
      const events = await Array.fromAsync(await cohere.chatStream({ model, tools, messages }));
      return events.flatMap((event) => event.delta?.message ?? []);
    };
    const pieces = (await turn([asked])).flatMap((delta) => delta.toolCalls ?? []);
    const text = pieces.map((piece) => piece.function.arguments).join("");
    const made = { ...pieces[0], function: { ...pieces[0].function, arguments: text } };
    const result = { role: "tool", toolCallId: made.id, content: weather(JSON.parse(text)) };
    const deltas = await turn([asked, { role: "assistant", toolCalls: [made] }, result]);
    return deltas.map((delta) => delta.content?.text ?? "").join("");
  });

  for (const [provider, connect] of Object.entries({
    "openai (Responses)": async () => (await import("@ai-sdk/openai")).createOpenAI(v1()),
    "openai (chat)": async () => (await import("@ai-sdk/openai")).createOpenAI(v1()).chat,
    "openai-compatible": async () =>
      (await import("@ai-sdk/openai-compatible")).createOpenAICompatible({ ...v1(), name: "p" }),
    anthropic: async () => (await import("@ai-sdk/anthropic")).createAnthropic(v1()),
    cohere: async () => (await import("@ai-sdk/cohere")).createCohere({ baseURL: `${server.url}/v2`, apiKey }),
  })) {
    loopTest(`the Vercel AI SDK, with @ai-sdk/${provider}`, async (weather) => {
      const { streamText, stepCountIs } = await import("ai");
      const tools = { weather: { ...WEATHER, inputSchema: await citySchema(), execute: weather } };
      const result = streamText({ model: (await connect())(model), prompt: QUESTION, tools, stopWhen: stepCountIs(2) });
      assert.deepEqual(
        (await Array.fromAsync(result.fullStream)).filter(({ type }) => type === "error"),
        [],
      );
      return result.text;
    });
  }

  const chatOpenAI = async (fields) =>
    new (await import("@langchain/openai")).ChatOpenAI({ model, apiKey, configuration: v1(), ...fields });
  for (const [provider, connect] of Object.entries({
    "ChatOpenAI (chat)": () => chatOpenAI({}),
    "ChatOpenAI (Responses)": () => chatOpenAI({ useResponsesApi: true }),
    ChatAnthropic: async () =>
      new (await import("@langchain/anthropic")).ChatAnthropic({ model, apiKey, anthropicApiUrl: server.url }),
  })) {
    loopTest(`LangChain, with ${provider}`, async (weather) => {
      const { createAgent, tool } = await import("langchain");
      const agent = createAgent({
        model: await connect(),
        tools: [tool(weather, { ...WEATHER, schema: await citySchema() })],
      });
      const chunks = await Array.fromAsync(await agent.stream({ messages: [asked] }, { streamMode: "messages" }));
      return chunks.map(([chunk]) => (chunk.type === "ai" ? chunk.text : "")).join("");
    });
  }

  for (const useResponses of [true, false]) {
    loopTest(`the OpenAI Agents SDK, over ${useResponses ? "Responses" : "chat"}`, async (weather) => {
      const { Agent, OpenAIProvider, Runner, tool } = await import("@openai/agents");
      const tools = [tool({ ...WEATHER, parameters: await citySchema(), execute: weather })];
      const runner = new Runner({
        modelProvider: new OpenAIProvider({ ...v1(), useResponses }),
        tracingDisabled: true,
      });
      const run = await runner.run(new Agent({ name: "Forecaster", model, tools }), QUESTION, { stream: true });
      return (await Array.fromAsync(run.toTextStream())).join("");
    });
  }
}

const skip = needsClients();
describe("a streamed two-turn tool loop, by", { skip }, () => testEveryClient(suiteServer(startWeatherModel)));
describe("the same loop among heartbeats, by", { skip }, () => testEveryClient(suiteServer(startHaltingWeatherModel)));
