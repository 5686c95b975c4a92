// POST /v1/chat/completions.

import * as z from "zod";
import { fold } from "../../engine/outputs/fold.ts";
import { optional, refused } from "../common/fields.ts";
import { findGenerator } from "../common/find-model.ts";
import { invalid, respelling } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { ChatDeltas } from "./chat-deltas.ts";
import { ChatChunk, ChatCompletion, type ChatStyle, chatChoice } from "./chat-reply.ts";
import { chunkEncoder, newHead } from "./chunks.ts";
import { Conversation, chatRequestOf } from "./conversation.ts";
import { ErrorEnvelope, openai } from "./dialect.ts";
import { constraintOf } from "./format.ts";
import { GenerationFields, generationOf, spellField } from "./generation-fields.ts";
import { usageOf } from "./usage.ts";

const ChatBody = z
  .object({
    ...Conversation.shape,
    ...GenerationFields.shape,
    max_completion_tokens: optional(z.int().min(1)),
    max_tokens: optional(z.int().min(1)),
    logprobs: optional(z.boolean()),
    top_logprobs: optional(z.int().min(0).max(LIMITS.topLogprobs)),
    include_reasoning: optional(z.boolean()),

    modalities: refused("This server writes only text.", ["text"]),
    audio: refused("This server writes only text."),
    web_search_options: refused("Give the model a search function in tools."),
    moderation: refused("This server has no moderation model."),
    echo: refused("The reply to continue_final_message holds only the new text.", false),
    add_special_tokens: refused("The chat template writes them.", false),
    best_of: refused("Use n.", 1),
  })
  .meta({ id: "ChatCompletionRequest" });

function logprobsOf({ logprobs, top_logprobs: top = 0 }: z.output<typeof ChatBody>): number | undefined {
  if (!logprobs && top > 0) throw invalid(["top_logprobs"], "Set logprobs to true as well.");
  return logprobs ? top : undefined;
}

export const chatRoutes = (app: AppOptions): Route[] => [
  route({
    method: "POST",
    path: "/v1/chat/completions",
    summary: "Continue a conversation (OpenAI Chat Completions)",
    dialect: openai,
    body: ChatBody,
    answer: ChatCompletion,
    stream: { event: z.union([ChatChunk, ErrorEnvelope]), framing: "data" },
    async handle(body, { caller, track }) {
      const { model, generator, name } = findGenerator(app.models, body.model, caller);
      const constraint = constraintOf(body);
      const request = { ...chatRequestOf(body, model), format: constraint?.format };
      const maxTokens = body.max_completion_tokens ?? body.max_tokens;
      const generation = { ...generationOf(body), maxTokens, logprobs: logprobsOf(body) };
      const reply = await respelling(
        (field) => spellField(field, constraint?.path),
        () => generator.chat(request, generation, caller),
      );
      track(name, reply);

      const style: ChatStyle = {
        reasoningField: body.include_reasoning === false ? "none" : app.reasoningField,
        logprobs: body.logprobs ?? false,
      };
      if (body.stream) {
        const head = newHead("chatcmpl-", "chat.completion.chunk", name);
        return new Streamed(reply, chunkEncoder(new ChatDeltas(style), { head, reply, body, app }));
      }
      const head = newHead("chatcmpl-", "chat.completion", name);
      const choices = (await fold(reply)).map((choice, index) => chatChoice(choice, index, style));
      return { ...head, choices, usage: usageOf(reply.usage, app) };
    },
  }),
];
