// The /render routes of chat and completions, which give a request's prompt as token ids.

import * as z from "zod";
import type { RawShape, TokenRuns } from "../../engine/inputs/tasks.ts";
import { lenient, list, optional } from "../common/fields.ts";
import { findGenerator } from "../common/find-model.ts";
import { mm_payload, return_token_offsets } from "../common/vllm-fields.ts";
import { ApiError, respelling } from "../http/api-error.ts";
import { longList } from "../http/json-response.ts";
import { LIMITS } from "../http/limits.ts";
import { type AppOptions, type Route, type RouteContext, route } from "../http/route.ts";
import { Conversation, chatRequestOf } from "./conversation.ts";
import { openai } from "./dialect.ts";
import { spellField } from "./generation-fields.ts";
import { tokenList } from "./tokenizer-routes.ts";
import { renderTruncationFields, truncationOf } from "./truncation.ts";

export const RenderedPrompt = z.object({ token_ids: longList(z.int()) }).meta({ id: "RenderedPrompt" });

const renderFields = {
  model: optional(z.string()),
  ...renderTruncationFields,
  max_tokens: z.unknown().optional(),
  ...{ mm_payload, return_token_offsets },
};

/** Earlier releases rendered a prompt without its `shape`, so one that the model cannot take is only ignored. */
async function rendered(
  encode: (shape: RawShape) => Promise<TokenRuns>,
  shape: RawShape,
  note: RouteContext["note"],
): Promise<z.output<typeof RenderedPrompt>> {
  try {
    return { token_ids: tokenList(await respelling(spellField, () => encode(shape))) };
  } catch (error) {
    const field = error instanceof ApiError ? error.param : undefined;
    if (field !== "suffix" && field !== "truncate_prompt_tokens") throw error;
    note({ ignored: [field] });
    return rendered(encode, { ...shape, [field === "suffix" ? field : "truncation"]: undefined }, note);
  }
}

/** vllm-router's cache-aware policy sends each request here first. Without an answer it routes by load alone. */
export const renderRoutes = ({ models }: AppOptions): Route[] => [
  route({
    method: "POST",
    path: "/v1/chat/completions/render",
    summary: "The tokens of a chat request's prompt (vLLM)",
    dialect: openai,
    body: z.object({ ...renderFields, ...Conversation.shape }),
    answer: RenderedPrompt,
    async handle(body, { caller, note }) {
      const { model } = findGenerator(models, body.model, caller);
      const request = chatRequestOf(body, model);
      const truncation = truncationOf(body, model.contextLength);
      return rendered((shape) => model.tokenizer.encodeChat({ ...request, ...shape }, caller), { truncation }, note);
    },
  }),
  route({
    method: "POST",
    path: "/v1/completions/render",
    summary: "The tokens of each text prompt of a completion request (vLLM)",
    dialect: openai,
    body: z.object({
      ...renderFields,
      suffix: lenient(z.string()),
      prompt: z.union([z.string(), list(z.string(), LIMITS.sequences)]),
      add_special_tokens: optional(z.boolean()),
    }),
    answer: z.array(RenderedPrompt),
    async handle(body, { caller, note }) {
      const { tokenizer, contextLength } = findGenerator(models, body.model, caller).model;
      const { prompt, suffix, add_special_tokens: addStart = true } = body;
      const asked = { suffix, truncation: truncationOf(body, contextLength) };
      const prompts = [];
      for (const text of [prompt].flat()) {
        prompts.push(await rendered((shape) => tokenizer.encode(text, addStart, caller, shape), asked, note));
      }
      return prompts;
    },
  }),
];
