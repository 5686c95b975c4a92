// POST /v1/completions.

import * as z from "zod";
import type { CompletionRequest } from "../../engine/frontend/text-generator.ts";
import type { Delta, Ending } from "../../engine/outputs/event.ts";
import { fold, textOf } from "../../engine/outputs/fold.ts";
import { blankable, isBatch, lenient, oneOrBatch, optional, refused } from "../common/fields.ts";
import { findGenerator } from "../common/find-model.ts";
import { invalid, respelling } from "../http/api-error.ts";
import { LongList } from "../http/json-response.ts";
import { LIMITS } from "../http/limits.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { type ChoiceEncoder, chunkEncoder, headFields, newHead, StopReason } from "./chunks.ts";
import { ThinkingBudget, thinkingBudgetOf } from "./conversation.ts";
import { ErrorEnvelope, openai } from "./dialect.ts";
import { constraintOf } from "./format.ts";
import { GenerationFields, generationOf, spellField } from "./generation-fields.ts";
import {
  Alternatives,
  alternativesAsked,
  CompletionLogprobs,
  completionLogprobs,
  type LogprobStyle,
} from "./logprobs.ts";
import { withTokens } from "./token-chunks.ts";
import { idsOf, promptFields, promptLogprobs, scoringOf, TokenIds } from "./token-fields.ts";
import { truncationOf } from "./truncation.ts";
import { Usage, usageOf } from "./usage.ts";

/** OpenAI's default, and vLLM's. */
const DEFAULT_MAX_TOKENS = 16;

const CompletionBody = z
  .object({
    prompt: oneOrBatch(LIMITS.sequences),
    ...GenerationFields.shape,
    max_tokens: optional(z.int().min(0)),
    logprobs: optional(Alternatives),
    echo: optional(z.boolean()),
    add_special_tokens: optional(z.boolean()),
    best_of: optional(z.int().min(1).meta({ description: "Refused unless it equals n." })),
    suffix: blankable(z.string().meta({ description: "The text after the gap that the model is to fill." })),
    thinking_token_budget: lenient(ThinkingBudget),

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
  token_ids: TokenIds,
  ...promptFields,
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

function entry(index: number, { text, tokens }: Delta, style: LogprobStyle = {}): ChunkChoice {
  return { index, text, logprobs: tokens ? completionLogprobs(tokens, style) : null, finish_reason: null };
}

function finishOf({ reason, stop }: Ending): {
  finish_reason: z.output<typeof FinishReason>;
  stop_reason: Ending["stop"];
} {
  return { finish_reason: reason === "length" ? "length" : "stop", stop_reason: stop };
}

const completionDeltas = (style: LogprobStyle): ChoiceEncoder<ChunkChoice> => ({
  encode(event) {
    if (event.type === "delta") return entry(event.choice, event, style);
    return event.type === "finish" ? { ...entry(event.choice, { text: "" }), ...finishOf(event) } : undefined;
  },
  idle: (index) => entry(index, { text: "" }),
});

function promptsOf({ prompt, n = 1, best_of = n }: CompletionBody): CompletionRequest["prompts"] {
  if (best_of !== n) throw invalid(["best_of"], "Ranking choices is not supported. Use n, with logprobs.");
  const prompts = (isBatch(prompt) ? prompt : [prompt]) as CompletionRequest["prompts"];
  if (prompts.length * n <= LIMITS.sequences) return prompts;
  throw invalid(["prompt"], `Prompts times n is over the limit of ${LIMITS.sequences}. Split the batch.`);
}

function suffixOf({ suffix, prompt, echo, truncate_prompt_tokens: cut }: CompletionBody): string | undefined {
  if (suffix === undefined) return undefined;
  if (typeof (isBatch(prompt) ? prompt[0] : prompt) !== "string") {
    throw invalid(
      ["suffix"],
      "This needs a prompt of text. Write the model's fill-in-the-middle tokens among the ids.",
    );
  }
  const other = (echo && "echo") || (cut !== undefined && "truncate_prompt_tokens");
  if (other) throw invalid(["suffix"], `This cannot be set together with ${other}. Unset one.`);
  return suffix;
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
      const { model, generator, name } = findGenerator(app.models, body.model, caller);
      const constraint = constraintOf(body);
      const { echo = false, add_special_tokens: addStart = true, return_token_ids: listsTokens } = body;
      const request = {
        ...{ prompts: promptsOf(body), suffix: suffixOf(body), echo, addStart },
        truncation: truncationOf(body, model.contextLength),
        format: constraint?.format,
        thinkingBudget: thinkingBudgetOf(body),
      };
      const logprobs = alternativesAsked(body.logprobs, "logprobs", app);
      const generation = {
        ...generationOf(body, request.prompts.length),
        ...scoringOf(body, logprobs, app),
        maxTokens: body.max_tokens ?? DEFAULT_MAX_TOKENS,
        listsTokens,
      };
      const reply = await respelling(
        (field) => (field[0] === "messages" ? ["prompt"] : spellField(field, constraint?.path)),
        () => generator.complete(request, generation, caller),
      );
      track(name, reply);

      const head = newHead("cmpl-", "text_completion", name, body);
      const style = { asIds: body.return_tokens_as_token_ids ?? app.tokensAsIds };
      const promptOf = (index: number): Iterable<number> =>
        reply.prompts[Math.floor(index / (body.n ?? 1))]?.tokens ?? [];
      if (body.stream) {
        const encoder = withTokens(chunkEncoder(completionDeltas(style), { head, reply, body, app }), {
          promptIn: "choice",
          promptFields: (index) => (listsTokens ? { prompt_token_ids: [...promptOf(index)] } : {}),
          tokenFields: (tokens) => ({ token_ids: idsOf(tokens) }),
        });
        return new Streamed(reply, encoder);
      }
      const choices = (await fold(reply)).map((choice, index) => ({
        ...entry(
          index,
          { text: textOf(choice, "text"), tokens: logprobs === undefined ? undefined : choice.tokens },
          style,
        ),
        ...finishOf(choice.ending),
        ...(listsTokens && { token_ids: idsOf(choice.sampled), prompt_token_ids: new LongList(() => promptOf(index)) }),
        prompt_logprobs: choice.promptScores && promptLogprobs(choice.promptScores),
      }));
      return { ...head, choices, usage: usageOf(reply.usage, app) };
    },
  }),
];
