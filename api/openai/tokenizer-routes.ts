// POST /tokenize and /detokenize.

import * as z from "zod";
import type { AsyncTokenizer } from "../../engine/frontend/served-model.ts";
import { optional, tokenIds } from "../common/fields.ts";
import { findModel } from "../common/find-model.ts";
import { invalid, respelling } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Conversation, chatRequestOf } from "./conversation.ts";
import { openai } from "./dialect.ts";
import { spellField } from "./generation-fields.ts";
import { tokenText } from "./logprobs.ts";

const TokenizeBody = z
  .object({
    model: optional(z.string()),
    prompt: z.string().nullish(),
    ...Conversation.shape,
    messages: optional(Conversation.shape.messages),
    add_special_tokens: optional(z.boolean()),
    return_token_strs: optional(z.boolean()),
  })
  .meta({ id: "TokenizeRequest", description: "Send either prompt or messages." });

function tokenize(
  tokenizer: AsyncTokenizer,
  body: z.output<typeof TokenizeBody>,
  signal: AbortSignal,
): Promise<readonly number[]> {
  const { prompt, messages, add_special_tokens: addStart } = body;
  if (!messages && typeof prompt === "string") return tokenizer.encode(prompt, addStart ?? true, signal);
  if (!messages || prompt) throw invalid(["prompt"], "Send either prompt or messages.");
  if (addStart)
    throw invalid(["add_special_tokens"], "With messages, the chat template writes them. Leave this unset.");
  return tokenizer.encodeChat(chatRequestOf({ ...body, messages }), signal);
}

export const tokenizerRoutes = ({ models }: AppOptions): Route[] => [
  route({
    method: "POST",
    path: "/tokenize",
    summary: "The tokens of a raw prompt or of a conversation (vLLM)",
    dialect: openai,
    body: TokenizeBody,
    answer: z.object({
      count: z.int(),
      max_model_len: z.int(),
      tokens: z.array(z.int()).readonly(),
      token_strs: z.array(z.string()).optional(),
    }),
    async handle(body, { signal }) {
      const { tokenizer, contextLength } = findModel(models, body.model).model;
      const tokens = await respelling(spellField, () => tokenize(tokenizer, body, signal));
      const texts = body.return_token_strs ? tokens.map((token) => tokenText(tokenizer.bytes(token))) : undefined;
      return { count: tokens.length, max_model_len: contextLength, tokens, token_strs: texts };
    },
  }),
  route({
    method: "POST",
    path: "/detokenize",
    summary: "The text of some tokens (vLLM)",
    dialect: openai,
    body: z.object({ model: optional(z.string()), tokens: tokenIds }),
    answer: z.object({ prompt: z.string() }),
    async handle({ model, tokens }, { signal }) {
      const { tokenizer } = findModel(models, model).model;
      return { prompt: await respelling(spellField, () => tokenizer.decode(tokens, signal)) };
    },
  }),
];
