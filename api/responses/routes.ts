// The /v1/responses routes.

import * as z from "zod";
import type { ChatRequest, Message } from "../../engine/chat/request.ts";
import type { Refusal } from "../../engine/refusal.ts";
import { findGenerator } from "../common/find-model.ts";
import { mergeAssistantRuns } from "../common/turns.ts";
import { ApiError, invalid, type Path, quoted, respelling } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { openai } from "../openai/dialect.ts";
import { generationOf, spellField } from "../openai/generation-fields.ts";
import { RenderedPrompt } from "../openai/render-routes.ts";
import { type InputItem, messageOf } from "./input.ts";
import { formatOf, ResponsesBody } from "./request.ts";
import { ResponseEvent, ResponseObject } from "./shapes.ts";
import { ResponseStore, type Stored } from "./store.ts";
import { Toolbox } from "./tools.ts";
import { newResponse, ResponseWriter } from "./writer.ts";

function stored(store: ResponseStore, id: string, field?: "previous_response_id"): Stored {
  const found = store.get(id);
  if (found) return found;
  const message = `No response has the id ${quoted(id)}. Only recent ones are kept, and none over a restart.`;
  throw new ApiError(404, message, field && { path: [field], code: "previous_response_not_found" });
}

function historyOf(body: ResponsesBody, toolbox: Toolbox, store: ResponseStore): Message[] {
  const { input, previous_response_id: previousId } = body;
  const previous = previousId === undefined ? undefined : stored(store, previousId, "previous_response_id");
  const items: InputItem[] = typeof input === "string" ? [{ role: "user", content: input }] : (input ?? []);
  if (items.length === 0 && !previous) throw invalid(["input"], "This field is required. Send a string or some items.");
  const sources = { toolbox, find: (id: string) => store.item(id) };
  return mergeAssistantRuns([
    ...(previous?.history ?? []),
    ...(previous?.response.output ?? []).map((item) => messageOf(item, [], sources)),
    ...items.map((item, index) => messageOf(item, ["input", index], sources)),
  ]);
}

function chatRequestOf(body: ResponsesBody, history: readonly Message[], toolbox: Toolbox): ChatRequest {
  return {
    messages: body.instructions === undefined ? history : [{ role: "system", text: body.instructions }, ...history],
    tools: toolbox.tools,
    toolChoice: toolbox.choice(body.tool_choice ?? "auto", body.parallel_tool_calls ?? true),
    format: formatOf(body),
    templateArguments: body.chat_template_kwargs ?? {},
    reasoningEffort: body.reasoning?.effort,
    thinkingBudget: body.thinking_token_budget,
    ending: "open",
  };
}

function spell(field: Refusal["field"], toolbox: Toolbox): Path {
  const [head, index, ...rest] = field;
  if (head === "tools" && typeof index === "number") return [...toolbox.pathOf(index), ...rest];
  if (head === "messages") return ["input"];
  return head === "reasoningEffort" ? ["reasoning", "effort"] : spellField(field, ["text", "format"]);
}

export function responsesRoutes({ models }: AppOptions): Route[] {
  const store = new ResponseStore(LIMITS.storedCharacters);
  return [
    route({
      method: "POST",
      path: "/v1/responses",
      summary: "Create a response (OpenAI Responses)",
      dialect: openai,
      body: ResponsesBody,
      answer: ResponseObject,
      stream: { event: ResponseEvent, framing: "named" },
      async handle(body, { signal, track }) {
        const { generator, name } = findGenerator(models, body.model);
        const { include = [], top_logprobs: top = 0 } = body;
        const toolbox = new Toolbox(body.tools ?? []);
        const history = historyOf(body, toolbox, store);
        const logprobs = include.includes("message.output_text.logprobs") || top > 0 ? top : undefined;
        const generation = { ...generationOf(body), maxTokens: body.max_output_tokens, logprobs };
        const reply = await respelling(
          (field) => spell(field, toolbox),
          () => generator.chat(chatRequestOf(body, history, toolbox), generation, signal),
        );
        track(name, reply);

        const response = newResponse(body, name);
        const style = { toolbox, sealsThoughts: include.includes("reasoning.encrypted_content") };
        const writer = new ResponseWriter(response, reply, style, () => {
          if (response.store) store.add({ response, history });
        });
        if (body.stream) return new Streamed(reply, writer);
        for (let events = await reply.next(); events; events = await reply.next()) {
          for (const event of events) writer.encode(event);
        }
        return response;
      },
    }),
    route({
      method: "POST",
      path: "/v1/responses/render",
      summary: "The tokens of a Responses request's prompt (vLLM)",
      dialect: openai,
      body: ResponsesBody,
      answer: RenderedPrompt,
      async handle(body, { signal }) {
        const { tokenizer } = findGenerator(models, body.model).model;
        const toolbox = new Toolbox(body.tools ?? []);
        const tokens = await respelling(
          (field) => spell(field, toolbox),
          () => tokenizer.encodeChat(chatRequestOf(body, historyOf(body, toolbox, store), toolbox), signal),
        );
        return { token_ids: tokens };
      },
    }),
    route({
      method: "GET",
      path: "/v1/responses/{id}",
      summary: "Fetch a stored response",
      dialect: openai,
      answer: ResponseObject,
      handle: async (_, { parameter: id }) => stored(store, id).response,
    }),
    route({
      method: "DELETE",
      path: "/v1/responses/{id}",
      summary: "Forget a stored response",
      dialect: openai,
      answer: z.object({ id: z.string(), object: z.literal("response"), deleted: z.literal(true) }),
      async handle(_, { parameter: id }) {
        store.delete(stored(store, id).response.id);
        return { id, object: "response", deleted: true } as const;
      },
    }),
  ];
}
