// POST /v1/completions.

import * as z from "zod";
import type { CompletionRequest } from "../../engine/frontend/text-generator.ts";
import type { Delta, Ending } from "../../engine/outputs/event.ts";
import { fold, textOf } from "../../engine/outputs/fold.ts";
import { isBatch, oneOrBatch, optional, refused } from "../common/fields.ts";
import { findGenerator } from "../common/find-model.ts";
import { invalid, respelling } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { type ChoiceEncoder, chunkEncoder, headFields, newHead, StopReason } from "./chunks.ts";
import { ErrorEnvelope, openai } from "./dialect.ts";
import { constraintOf } from "./format.ts";
import { GenerationFields, generationOf, spellField } from "./generation-fields.ts";
import { CompletionLogprobs, completionLogprobs } from "./logprobs.ts";
import { Usage, usageOf } from "./usage.ts";

/** OpenAI's default, and vLLM's. */
const DEFAULT_MAX_TOKENS = 16;

const CompletionBody = z
  .object({
    prompt: oneOrBatch(LIMITS.sequences),
    ...GenerationFields.shape,
    max_tokens: optional(z.int().min(0)),
    logprobs: optional(z.int().min(0).max(LIMITS.topLogprobs)),
    echo: optional(z.boolean()),
    add_special_tokens: optional(z.boolean()),
    best_of: optional(z.int().min(1).meta({ description: "Refused unless it equals n." })),

    suffix: refused("Write the model's fill-in-the-middle markers in the prompt."),
    prompt_embeds: refused("Send text or token ids."),
  })
  .meta({ id: "CompletionRequest" });
type CompletionBody = z.output<typeof CompletionBody>;

const FinishReason = z.enum(["stop", "length"]);
const choiceFields = {
  index: z.int(),
  text: z.string(),
  logprobs: CompletionLogprobs.nullable(),
  stop_reason: StopReason,
};
const ChunkChoice = z.object({ ...choiceFields, finish_reason: FinishReason.nullable() });
type ChunkChoice = z.output<typeof ChunkChoice>;

const Completion = z
  .object({
    ...headFields("text_completion"),
    choices: z.array(z.object({ ...choiceFields, finish_reason: FinishReason })),
    usage: Usage,
  })
  .meta({ id: "Completion" });

const CompletionChunk = z
  .object({ ...headFields("text_completion"), choices: z.array(ChunkChoice), usage: Usage.optional() })
  .meta({ id: "CompletionChunk" });

function entry(index: number, { text, tokens }: Delta): ChunkChoice {
  return { index, text, logprobs: tokens ? completionLogprobs(tokens) : null, finish_reason: null };
}

function finishOf({ reason, stop }: Ending): {
  finish_reason: z.output<typeof FinishReason>;
  stop_reason: Ending["stop"];
} {
  return { finish_reason: reason === "length" ? "length" : "stop", stop_reason: stop };
}

const completionDeltas: ChoiceEncoder<ChunkChoice> = {
  encode(event) {
    if (event.type === "delta") return entry(event.choice, event);
    return event.type === "finish" ? { ...entry(event.choice, { text: "" }), ...finishOf(event) } : undefined;
  },
  idle: (index) => entry(index, { text: "" }),
};

function promptsOf({ prompt, n = 1, best_of = n }: CompletionBody): CompletionRequest["prompts"] {
  if (best_of !== n) throw invalid(["best_of"], "Ranking choices is not supported. Use n, with logprobs.");
  const prompts = (isBatch(prompt) ? prompt : [prompt]) as CompletionRequest["prompts"];
  if (prompts.length * n <= LIMITS.sequences) return prompts;
  throw invalid(["prompt"], `Prompts times n is over the limit of ${LIMITS.sequences}. Split the batch.`);
}

export const completionRoutes = (app: AppOptions): Route[] => [
  route({
    method: "POST",
    path: "/v1/completions",
    summary: "Continue raw text or tokens (OpenAI Completions)",
    dialect: openai,
    body: CompletionBody,
    answer: Completion,
    stream: { event: z.union([CompletionChunk, ErrorEnvelope]), framing: "data" },
    async handle(body, { caller, track }) {
      const { generator, name } = findGenerator(app.models, body.model, caller);
      const constraint = constraintOf(body);
      const { echo = false, add_special_tokens: addStart = true, logprobs } = body;
      const request = { prompts: promptsOf(body), echo, addStart, format: constraint?.format };
      const maxTokens = body.max_tokens ?? DEFAULT_MAX_TOKENS;
      const generation = { ...generationOf(body, request.prompts.length), maxTokens, logprobs };
      const reply = await respelling(
        (field) => (field[0] === "messages" ? ["prompt"] : spellField(field, constraint?.path)),
        () => generator.complete(request, generation, caller),
      );
      track(name, reply);

      const head = newHead("cmpl-", "text_completion", name);
      if (body.stream) return new Streamed(reply, chunkEncoder(completionDeltas, { head, reply, body, app }));
      const choices = (await fold(reply)).map((choice, index) => ({
        ...entry(index, { text: textOf(choice, "text"), tokens: logprobs === undefined ? undefined : choice.tokens }),
        ...finishOf(choice.ending),
      }));
      return { ...head, choices, usage: usageOf(reply.usage, app) };
    },
  }),
];
