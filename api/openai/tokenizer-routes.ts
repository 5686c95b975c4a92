// POST /tokenize and /detokenize, and GET /tokenizer_info.

import * as z from "zod";
import type { AsyncTokenizer, ServedModel } from "../../engine/frontend/served-model.ts";
import type { Caller } from "../../engine/inputs/caller.ts";
import type { TokenRuns } from "../../engine/inputs/tasks.ts";
import { ignored, optional, tokenIds } from "../common/fields.ts";
import { findModel } from "../common/find-model.ts";
import { invalid, respelling } from "../http/api-error.ts";
import { LongList, longList } from "../http/json-response.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Conversation, chatRequestOf, markMessages } from "./conversation.ts";
import { openai } from "./dialect.ts";
import { spellField } from "./generation-fields.ts";
import { tokenText } from "./logprobs.ts";

const TokenizeBody = z
  .object({
    model: optional(z.string()),
    prompt: z.string().nullish(),
    ...Conversation.shape,
    messages: markMessages(optional(Conversation.shape.messages)),
    add_special_tokens: optional(z.boolean()),
    return_token_strs: optional(z.boolean()),
    response_format: ignored("A format is never written into the prompt.", { type: "text" }),
  })
  .meta({ id: "TokenizeRequest", description: "Send either prompt or messages." });

const spelling = z.string().nullable();
const TokenizerInfo = z
  .object({
    tokenizer_class: z.string(),
    ...{ bos_token: spelling, eos_token: spelling, pad_token: spelling },
    add_bos_token: z.boolean(),
    model_max_length: z.int(),
    chat_template: z.string().optional(),
  })
  .meta({ id: "TokenizerInfo" });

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
  route({
    method: "GET",
    path: "/tokenizer_info",
    summary: "The tokenizer's special tokens and the chat template (vLLM)",
    dialect: openai,
    query: z.object({ model: optional(z.string()) }),
    answer: TokenizerInfo,
    async handle(_, { query, caller }) {
      const { tokenizer, contextLength } = findModel(models, query.model || undefined, caller).model;
      const { bos = null, eos = null, pad = null, addsBos, chatTemplate } = tokenizer.info;
      return {
        // Transformers' name for a tokenizer that is all data.
        tokenizer_class: "PreTrainedTokenizerFast",
        ...{ bos_token: bos, eos_token: eos, pad_token: pad, add_bos_token: addsBos },
        model_max_length: contextLength,
        chat_template: chatTemplate,
      };
    },
  }),
];
