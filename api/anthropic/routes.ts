// POST /v1/messages and /v1/messages/count_tokens.

import * as z from "zod";
import type { Caller } from "../../engine/inputs/caller.ts";
import { type FoldedChoice, fold } from "../../engine/outputs/fold.ts";
import { findGenerator } from "../common/find-model.ts";
import { samplingOf, stopStringsOf } from "../common/sampling-fields.ts";
import { ApiError, respelling } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { anthropic } from "./dialect.ts";
import { OutputMessage, outputBlock, outputMessage } from "./reply.ts";
import { MessagesBody, PromptBody, translate } from "./request.ts";
import { MessageEncoder, MessageEvent } from "./stream.ts";

const CLAUDE_CODE_ADVICE =
  "In Claude Code, set ANTHROPIC_DEFAULT_OPUS_MODEL, ANTHROPIC_DEFAULT_SONNET_MODEL, ANTHROPIC_DEFAULT_HAIKU_MODEL " +
  "and ANTHROPIC_MODEL to a served name.";

/** Claude Code asks for Anthropic's models until it is told otherwise. */
function findWithAdvice(
  models: AppOptions["models"],
  name: string | undefined,
  caller: Caller,
): ReturnType<typeof findGenerator> {
  try {
    return findGenerator(models, name, caller);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404 && name?.startsWith("claude-"))) throw error;
    throw new ApiError(404, `${error.message} ${CLAUDE_CODE_ADVICE}`, { path: ["model"], code: error.code });
  }
}

export const anthropicRoutes = ({ models }: AppOptions): Route[] => [
  route({
    method: "POST",
    path: "/v1/messages",
    summary: "Continue a conversation (Anthropic Messages)",
    dialect: anthropic,
    body: MessagesBody,
    answer: OutputMessage,
    stream: { event: MessageEvent, framing: "named" },
    async handle(body, { caller, track }) {
      const { model, generator, name } = findWithAdvice(models, body.model, caller);
      const stopStrings = stopStringsOf(body.stop_sequences);
      const generation = {
        sampling: samplingOf(body),
        maxTokens: body.max_tokens,
        minTokens: Math.min(body.min_tokens ?? 0, body.max_tokens),
        stopStrings,
        cacheSalt: body.cache_salt,
      };
      const { request, spell } = translate(body, model);
      const reply = await respelling(spell, () => generator.chat(request, generation, caller));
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
    async handle(body, { caller }) {
      const { model } = findWithAdvice(models, body.model, caller);
      const { request, spell } = translate(body, model);
      const tokens = await respelling(spell, () => model.tokenizer.encodeChat(request, caller));
      return { input_tokens: tokens.length };
    },
  }),
];
