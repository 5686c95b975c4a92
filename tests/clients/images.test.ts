// Real SDKs send an image in a user's turn, and another in a tool's result.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { listen } from "../../api/http/listen.ts";
import { dataUrl, seeingServer, shown, squarePng } from "../support/seeing-server.ts";
import { SLOW, suiteServer } from "../support/server.ts";
import { call } from "../support/template.ts";
import { needsClients } from "./tool-loop.ts";

const [model, apiKey] = ["test", "none"];
const [PHOTO, SCREEN] = [squarePng(1), squarePng(2)];
const LOOK = { name: "look", description: "Takes a screenshot" };
const NOTHING = { type: "object", properties: {}, required: [], additionalProperties: false };
const BOTH = "I saw both.";

/** It calls the tool only if it sees the photo, and answers only if it sees the screenshot in a result. */
function says(prompt) {
  if (!prompt.includes(shown(PHOTO))) return "No photo.";
  if (!prompt.includes("<tool_response>")) return call("look", {});
  return prompt.split("<tool_response>")[1].includes(shown(SCREEN))
    ? BOTH
    : `No screenshot in ${JSON.stringify(prompt.slice(-300))}`;
}

describe("an image in a turn and in a result, by", { skip: needsClients() }, () => {
  const server = suiteServer(async () => {
    const { url, close } = await listen(seeingServer(says).app, { host: "127.0.0.1", port: 0 });
    return { url, stop: close };
  });
  const v1 = () => ({ baseURL: `${server.url}/v1`, apiKey });
  const loopTest = (name, loop) => test(name, SLOW, async () => assert.equal(await loop(), BOTH));
  const imageUrl = (file) => ({ type: "image_url", image_url: { url: dataUrl(file), detail: "auto" } });

  loopTest("openai, in chat", async () => {
    const { completions } = new (await import("openai")).OpenAI(v1()).chat;
    const tools = [{ type: "function", function: { ...LOOK, parameters: NOTHING } }];
    const messages = [{ role: "user", content: [imageUrl(PHOTO)] }];
    const [{ message }] = (await completions.create({ model, tools, messages })).choices;
    messages.push(message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: [imageUrl(SCREEN)] });
    return completions.stream({ model, tools, messages }).finalContent();
  });

  loopTest("openai, in Responses with previous_response_id", async () => {
    const { responses } = new (await import("openai")).OpenAI(v1());
    const image = (file) => [{ type: "input_image", image_url: dataUrl(file), detail: "auto" }];
    const tools = [{ type: "function", ...LOOK, parameters: NOTHING }];
    const { id, output } = await responses.create({ model, tools, input: [{ role: "user", content: image(PHOTO) }] });
    const input = [{ type: "function_call_output", call_id: output[0].call_id, output: image(SCREEN) }];
    return (await responses.stream({ model, tools, input, previous_response_id: id }).finalResponse()).output_text;
  });

  loopTest("@anthropic-ai/sdk", async () => {
    const client = new (await import("@anthropic-ai/sdk")).Anthropic({ baseURL: server.url, apiKey });
    const image = (file) => [
      { type: "image", source: { type: "base64", media_type: "image/png", data: file.toString("base64") } },
    ];
    const messages = [{ role: "user", content: image(PHOTO) }];
    const request = { model, tools: [{ ...LOOK, input_schema: NOTHING }], messages };
    const { content } = await client.messages.create({ ...request, max_tokens: 1024 });
    const result = { type: "tool_result", tool_use_id: content[0].id, content: image(SCREEN) };
    messages.push({ role: "assistant", content }, { role: "user", content: [result] });
    const last = await client.messages.stream({ ...request, max_tokens: 1024 }).finalMessage();
    assert.equal((await client.messages.countTokens(request)).input_tokens, last.usage.input_tokens);
    return last.content[0].text;
  });

  for (const [provider, connect] of Object.entries({
    openai: async () => (await import("@ai-sdk/openai")).createOpenAI(v1()),
    anthropic: async () => (await import("@ai-sdk/anthropic")).createAnthropic(v1()),
  })) {
    loopTest(`the Vercel AI SDK, with @ai-sdk/${provider}`, async () => {
      const { jsonSchema, stepCountIs, streamText } = await import("ai");
      const value = [{ type: "image-data", data: SCREEN.toString("base64"), mediaType: "image/png" }];
      const look = {
        inputSchema: jsonSchema(NOTHING),
        execute: () => "",
        toModelOutput: () => ({ type: "content", value }),
      };
      const messages = [{ role: "user", content: [{ type: "image", image: PHOTO }] }];
      return (
        await streamText({
          maxOutputTokens: 1024,
          model: (await connect())(model),
          messages,
          tools: { look },
          stopWhen: stepCountIs(2),
        })
      ).text;
    });
  }

  loopTest("the OpenAI Agents SDK", async () => {
    const { Agent, OpenAIProvider, Runner, tool } = await import("@openai/agents");
    const execute = () => ({ type: "image", image: { data: SCREEN, mediaType: "image/png" } });
    const agent = new Agent({ name: "Looker", model, tools: [tool({ ...LOOK, parameters: NOTHING, execute })] });
    const runner = new Runner({ modelProvider: new OpenAIProvider(v1()), tracingDisabled: true });
    return (await runner.run(agent, [{ role: "user", content: [{ type: "input_image", image: dataUrl(PHOTO) }] }]))
      .finalOutput;
  });

  test("cohere-ai, which has images only in a turn", SLOW, async () => {
    const cohere = new (await import("cohere-ai")).CohereClientV2({ baseUrl: server.url, token: apiKey });
    const messages = [{ role: "user", content: [{ type: "image_url", imageUrl: { url: dataUrl(PHOTO) } }] }];
    const { message } = await cohere.chat({
      model,
      messages,
      tools: [{ type: "function", function: { ...LOOK, parameters: NOTHING } }],
    });
    assert.equal(message.toolCalls[0].function.name, "look");
  });
});
