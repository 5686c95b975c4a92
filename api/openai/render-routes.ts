// The /render routes of chat and completions, which give a request's prompt as token ids.

import * as z from "zod";
import { list, optional } from "../common/fields.ts";
import { findGenerator } from "../common/find-model.ts";
import { respelling } from "../http/api-error.ts";
import { longList } from "../http/json-response.ts";
import { LIMITS } from "../http/limits.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Conversation, chatRequestOf } from "./conversation.ts";
import { openai } from "./dialect.ts";
import { spellField } from "./generation-fields.ts";
import { tokenList } from "./tokenizer-routes.ts";

export const RenderedPrompt = z.object({ token_ids: longList(z.int()) }).meta({ id: "RenderedPrompt" });

/** vllm-router's cache-aware policy sends each request here first. Without an answer it routes by load alone. */
export const renderRoutes = ({ models }: AppOptions): Route[] => [
  route({
    method: "POST",
    path: "/v1/chat/completions/render",
    summary: "The tokens of a chat request's prompt (vLLM)",
    dialect: openai,
    body: z.object({ model: optional(z.string()), ...Conversation.shape }),
    answer: RenderedPrompt,
    async handle(body, { caller }) {
      const { model } = findGenerator(models, body.model, caller);
      const tokens = await respelling(spellField, () => model.tokenizer.encodeChat(chatRequestOf(body, model), caller));
      return { token_ids: tokenList(tokens) };
    },
  }),
  route({
    method: "POST",
    path: "/v1/completions/render",
    summary: "The tokens of each text prompt of a completion request (vLLM)",
    dialect: openai,
    body: z.object({
      model: optional(z.string()),
      prompt: z.union([z.string(), list(z.string(), LIMITS.sequences)]),
      add_special_tokens: optional(z.boolean()),
    }),
    answer: z.array(RenderedPrompt),
    async handle({ model, prompt, add_special_tokens: addStart = true }, { caller }) {
      const { tokenizer } = findGenerator(models, model, caller).model;
      const rendered = [];
      for (const text of [prompt].flat())
        rendered.push({ token_ids: tokenList(await tokenizer.encode(text, addStart, caller)) });
      return rendered;
    },
  }),
];
