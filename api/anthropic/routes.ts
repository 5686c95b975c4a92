// POST /v1/messages and /v1/messages/count_tokens.

import * as z from "zod";
import { type FoldedChoice, fold } from "../../engine/outputs/fold.ts";
import { findGenerator } from "../common/find-model.ts";
import { samplingOf, stopStringsOf } from "../common/sampling-fields.ts";
import { respelling } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { anthropic } from "./dialect.ts";
import { OutputMessage, outputBlock, outputMessage } from "./reply.ts";
import { chatRequestOf, MessagesBody, PromptBody, spellField } from "./request.ts";
import { MessageEncoder, MessageEvent } from "./stream.ts";

export const anthropicRoutes = ({ models }: AppOptions): Route[] => [
  route({
    method: "POST",
    path: "/v1/messages",
    summary: "Continue a conversation (Anthropic Messages)",
    dialect: anthropic,
    body: MessagesBody,
    answer: OutputMessage,
    stream: { event: MessageEvent, framing: "named" },
    async handle(body, { signal, track }) {
      const { generator, name } = findGenerator(models, body.model);
      const stopStrings = stopStringsOf(body.stop_sequences);
      const generation = {
        sampling: samplingOf(body),
        maxTokens: body.max_tokens,
        stopStrings,
        cacheSalt: body.cache_salt,
      };
      const reply = await respelling(
        (field) => spellField(field, body),
        () => generator.chat(chatRequestOf(body), generation, signal),
      );
      track(name, reply);
      const style = { model: name, omitsThoughts: body.thinking?.display === "omitted" };
      if (body.stream) return new Streamed(reply, new MessageEncoder(reply, style));
      const [{ blocks, ending }] = (await fold(reply)) as [FoldedChoice];
      return outputMessage(
        name,
        blocks.map((block) => outputBlock(block, style)),
        ending,
        reply.usage,
      );
    },
  }),
  route({
    method: "POST",
    path: "/v1/messages/count_tokens",
    summary: "Count a conversation's tokens (Anthropic Messages)",
    dialect: anthropic,
    body: PromptBody,
    answer: z.object({ input_tokens: z.int() }),
    async handle(body, { signal }) {
      const { tokenizer } = findGenerator(models, body.model).model;
      const tokens = await respelling(
        (field) => spellField(field, body),
        () => tokenizer.encodeChat(chatRequestOf(body), signal),
      );
      return { input_tokens: tokens.length };
    },
  }),
];
