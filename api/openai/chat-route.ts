// POST /v1/chat/completions.

import * as z from "zod";
import type { ReplyPrompt } from "../../engine/outputs/event.ts";
import { fold } from "../../engine/outputs/fold.ts";
import { lenient, optional, refused } from "../common/fields.ts";
import { findGenerator } from "../common/find-model.ts";
import { invalid, respelling } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { ChatDeltas } from "./chat-deltas.ts";
import { ChatChunk, ChatCompletion, type ChatStyle, chatChoice, sampledFields } from "./chat-reply.ts";
import { chunkEncoder, newHead } from "./chunks.ts";
import { Conversation, chatRequestOf } from "./conversation.ts";
import { ErrorEnvelope, openai } from "./dialect.ts";
import { constraintOf } from "./format.ts";
import { GenerationFields, generationOf, spellField } from "./generation-fields.ts";
import { Alternatives, alternativesAsked } from "./logprobs.ts";
import { withTokens } from "./token-chunks.ts";
import { promptLogprobs, scoringOf } from "./token-fields.ts";
import { truncationOf } from "./truncation.ts";
import { usageOf } from "./usage.ts";

const ChatBody = z
  .object({
    ...Conversation.shape,
    ...GenerationFields.shape,
    max_completion_tokens: optional(z.int().min(1)),
    max_tokens: optional(z.int().min(1)),
    logprobs: optional(z.boolean()),
    top_logprobs: optional(Alternatives),
    include_reasoning: optional(z.boolean()),
    return_prompt_text: lenient(z.boolean()),

    modalities: refused("This server writes only text.", ["text"]),
    audio: refused("This server writes only text."),
    web_search_options: refused("Give the model a search function in tools."),
    moderation: refused("This server has no moderation model."),
    echo: refused("The reply to continue_final_message holds only the new text.", false),
    add_special_tokens: refused("The chat template writes them.", false),
    best_of: refused("Use n.", 1),
  })
  .meta({ id: "ChatCompletionRequest" });
type ChatBody = z.output<typeof ChatBody>;

function logprobsOf({ logprobs, top_logprobs: top = 0 }: ChatBody, app: AppOptions): number | undefined {
  if (!logprobs && top !== 0) throw invalid(["top_logprobs"], "Set logprobs to true as well.");
  return logprobs ? alternativesAsked(top, "top_logprobs", app) : undefined;
}

/**
 * A trainer needs a logprob for each token, and a classifier's one token may be no content. But as in vLLM, a thought
 * that is left out does not show as tokens either.
 */
function styleOf(body: ChatBody, app: AppOptions): ChatStyle {
  const { include_reasoning: shown = true, return_tokens_as_token_ids: asIds = app.tokensAsIds } = body;
  const named = body.logprob_token_ids !== undefined;
  const covered = shown && (body.return_token_ids || asIds || named) ? "all" : "content";
  return {
    reasoningField: shown ? app.reasoningField : "none",
    logprobs: body.logprobs ? covered : undefined,
    listsIds: shown && body.return_token_ids === true,
    asIds,
    named,
  };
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
    async handle(body, { caller, track, note }) {
      const { model, generator, name } = findGenerator(app.models, body.model, caller);
      const constraint = constraintOf(body);
      const request = {
        ...chatRequestOf(body, model),
        format: constraint?.format,
        truncation: truncationOf(body, model.contextLength),
      };
      const style = styleOf(body, app);
      if (body.return_token_ids && !style.listsIds) note({ ignored: ["return_token_ids"] });
      const generation = {
        ...generationOf(body),
        ...scoringOf(body, logprobsOf(body, app), app),
        maxTokens: body.max_completion_tokens ?? body.max_tokens,
        listsTokens: style.listsIds,
        scoresAll: style.logprobs === "all",
        showsPrompt: body.return_prompt_text,
      };
      const reply = await respelling(
        (field) => spellField(field, constraint?.path),
        () => generator.chat(request, generation, caller),
      );
      track(name, reply);

      const [{ tokens, text }] = reply.prompts as [ReplyPrompt];
      const prompt = { prompt_token_ids: body.return_token_ids ? [...tokens] : undefined, prompt_text: text };
      if (body.stream) {
        const head = newHead("chatcmpl-", "chat.completion.chunk", name, body);
        const encoder = withTokens(chunkEncoder(new ChatDeltas(style), { head, reply, body, app }), {
          promptIn: "chunk",
          promptFields: () => prompt,
          tokenFields: (sampled) => sampledFields(sampled, style),
        });
        return new Streamed(reply, encoder);
      }
      const head = newHead("chatcmpl-", "chat.completion", name, body);
      const folded = await fold(reply);
      const choices = folded.map((choice, index) => chatChoice(choice, index, style));
      const scores = folded[0]?.promptScores;
      return {
        ...head,
        choices,
        usage: usageOf(reply.usage, app),
        ...prompt,
        prompt_logprobs: scores && promptLogprobs(scores),
      };
    },
  }),
];
