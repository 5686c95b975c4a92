// The /v1/responses routes.

import * as z from "zod";
import type { Caller } from "../../engine/inputs/caller.ts";
import { findGenerator } from "../common/find-model.ts";
import { respelling } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { validate } from "../http/validate.ts";
import { openai } from "../openai/dialect.ts";
import { generationOf } from "../openai/generation-fields.ts";
import { alternativesAsked } from "../openai/logprobs.ts";
import { RenderedPrompt } from "../openai/render-routes.ts";
import { tokenList } from "../openai/tokenizer-routes.ts";
import { conversationOf } from "./conversation.ts";
import { ItemList, PageQuery, pageOf, withUniqueIds } from "./item-list.ts";
import { ResponsesBody } from "./request.ts";
import { ResponseEvent, ResponseObject } from "./shapes.ts";
import { ResponseStore, stored } from "./store.ts";
import { withStoredParts } from "./stored-images.ts";
import { newResponse, ResponseWriter } from "./writer.ts";

/** One step of a path. `/v1/responses/compact` is a route of OpenAI's that this server lacks, and not an id. */
const ID = /^(?!compact$)[^/]+$/;

export function responsesRoutes(app: AppOptions): Route[] {
  const { models, bounds } = app;
  const store = new ResponseStore(bounds.storedCharacters);

  function promptOf(body: ResponsesBody, caller: Caller) {
    const { model } = findGenerator(models, body.model, caller);
    const { request, storedBytes, spell } = conversationOf(body, store, model);
    caller.hold(storedBytes);
    return respelling(spell, () => model.tokenizer.encodeChat(request, caller));
  }

  return [
    route({
      method: "POST",
      path: "/v1/responses",
      summary: "Create a response (OpenAI Responses)",
      dialect: openai,
      body: ResponsesBody,
      answer: ResponseObject,
      stream: { event: ResponseEvent, framing: "named" },
      async handle(body, { caller, track }) {
        const { model, generator, name } = findGenerator(models, body.model, caller);
        const { include = [], top_logprobs: top = 0 } = body;
        const { items, storedBytes, toolbox, request, spell } = conversationOf(body, store, model);
        caller.hold(storedBytes);
        const scores = include.includes("message.output_text.logprobs") || top !== 0;
        const logprobs = scores ? alternativesAsked(top, "top_logprobs", app) : undefined;
        const generation = { ...generationOf(body), maxTokens: body.max_output_tokens, logprobs };
        const reply = await respelling(spell, () => generator.chat(request, generation, caller));
        track(name, reply);

        const response = newResponse(body, name);
        const style = {
          toolbox,
          sealsThoughts: include.includes("reasoning.encrypted_content"),
          omitsThoughts: body.include_reasoning === false,
          asIds: app.tokensAsIds,
        };
        const writer = new ResponseWriter(response, reply, style, () => {
          if (!response.store) return;
          store.add({ response, input: withUniqueIds(items.map((item) => withStoredParts(item, model))) });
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
      handle: async (body, { caller }) => ({ token_ids: tokenList(await promptOf(body, caller)) }),
    }),
    route({
      method: "POST",
      path: "/v1/responses/input_tokens",
      summary: "Count a Responses request's input tokens",
      dialect: openai,
      body: ResponsesBody,
      answer: z.object({ object: z.literal("response.input_tokens"), input_tokens: z.int() }),
      async handle(body, { caller }) {
        return { object: "response.input_tokens", input_tokens: (await promptOf(body, caller)).length } as const;
      },
    }),
    route({
      method: "GET",
      path: "/v1/responses/{id}/input_items",
      parameter: ID,
      query: PageQuery,
      summary: "List a stored response's input items",
      dialect: openai,
      answer: ItemList,
      handle: async (_, { parameter: id, query }) => pageOf(stored(store, id).input, validate(PageQuery, query)),
    }),
    route({
      method: "GET",
      path: "/v1/responses/{id}",
      parameter: ID,
      summary: "Fetch a stored response",
      dialect: openai,
      answer: ResponseObject,
      handle: async (_, { parameter: id }) => stored(store, id).response,
    }),
    route({
      method: "DELETE",
      path: "/v1/responses/{id}",
      parameter: ID,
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
