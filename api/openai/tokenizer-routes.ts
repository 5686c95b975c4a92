// POST /tokenize and /detokenize.

import * as z from "zod";
import type { AsyncTokenizer, ServedModel } from "../../engine/frontend/served-model.ts";
import type { Caller } from "../../engine/inputs/caller.ts";
import type { TokenRuns } from "../../engine/inputs/tasks.ts";
import { optional, tokenIds } from "../common/fields.ts";
import { findModel } from "../common/find-model.ts";
import { invalid, respelling } from "../http/api-error.ts";
import { LongList, longList } from "../http/json-response.ts";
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

export const tokenList = ({ runs }: TokenRuns): LongList<number> =>
  new LongList(() => runs.values().flatMap((run) => run.values()));

function textList(tokens: TokenRuns, tokenizer: AsyncTokenizer): LongList<string> {
  const texts = new Map<number, string>();
  return new LongList(function* () {
    for (const token of tokenList(tokens).items()) {
      if (!texts.has(token)) texts.set(token, tokenText(tokenizer.bytes(token)));
      yield texts.get(token) as string;
    }
  });
}

function tokenize(model: ServedModel, body: z.output<typeof TokenizeBody>, caller: Caller): Promise<TokenRuns> {
  const { prompt, messages, add_special_tokens: addStart } = body;
  if (!messages && typeof prompt === "string") return model.tokenizer.encode(prompt, addStart ?? true, caller);
  if (!messages || prompt) throw invalid(["prompt"], "Send either prompt or messages.");
  if (addStart)
    throw invalid(["add_special_tokens"], "With messages, the chat template writes them. Leave this unset.");
  return model.tokenizer.encodeChat(chatRequestOf({ ...body, messages }, model), caller);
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
      tokens: longList(z.int()),
      token_strs: longList(z.string()).optional(),
    }),
    async handle(body, { caller }) {
      const { model } = findModel(models, body.model, caller);
      const { tokenizer, contextLength } = model;
      const tokens = await respelling(spellField, () => tokenize(model, body, caller));
      const texts = body.return_token_strs ? textList(tokens, tokenizer) : undefined;
      return { count: tokens.length, max_model_len: contextLength, tokens: tokenList(tokens), token_strs: texts };
    },
  }),
  route({
    method: "POST",
    path: "/detokenize",
    summary: "The text of some tokens (vLLM)",
    dialect: openai,
    body: z.object({ model: optional(z.string()), tokens: tokenIds }),
    answer: z.object({ prompt: z.string() }),
    async handle({ model, tokens }, { caller }) {
      const { tokenizer } = findModel(models, model, caller).model;
      return { prompt: await respelling(spellField, () => tokenizer.decode(tokens, caller)) };
    },
  }),
];
