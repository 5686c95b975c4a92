// The schemas of a chat completion and of its chunks, and the body's choices.

import * as z from "zod";
import type { Ending, ListedToken } from "../../engine/outputs/event.ts";
import { type FoldedChoice, textOf } from "../../engine/outputs/fold.ts";
import { ToolCall, toolCall } from "../common/function-tool.ts";
import type { AppOptions } from "../http/route.ts";
import { headFields, StopReason } from "./chunks.ts";
import { ChatLogprob, chatLogprob, type LogprobStyle } from "./logprobs.ts";
import { idsOf, promptFields, TokenIds } from "./token-fields.ts";
import { Usage } from "./usage.ts";

const FinishReason = z.enum(["stop", "length", "tool_calls"]);
const Logprobs = z.object({ content: z.array(ChatLogprob), refusal: z.null() }).nullable();
const Reasoning = z.object({ reasoning: z.string().optional(), reasoning_content: z.string().optional() });

/** An array that cannot be empty, even to the compiler. */
function oneOrMore<Item extends z.ZodType>(item: Item): z.ZodType<[z.output<Item>, ...z.output<Item>[]]> {
  return z.array(item).min(1) as z.ZodType as z.ZodType<[z.output<Item>, ...z.output<Item>[]]>;
}

const Choice = z.object({
  index: z.int(),
  message: z.object({
    role: z.literal("assistant"),
    content: z.string().nullable(),
    refusal: z.null(),
    ...Reasoning.shape,
    tool_calls: oneOrMore(ToolCall).optional(),
  }),
  logprobs: Logprobs,
  finish_reason: FinishReason,
  stop_reason: StopReason,
  token_ids: TokenIds,
});

const Prompt = z.object({ ...promptFields, prompt_text: z.string().optional() });

export const ChatCompletion = z
  .object({ ...headFields("chat.completion"), choices: z.array(Choice), usage: Usage, ...Prompt.shape })
  .meta({ id: "ChatCompletion" });

const CallDelta = z.union([
  ToolCall.extend({ index: z.int() }),
  z.object({ index: z.int(), function: z.object({ arguments: z.string() }) }),
]);

const ChunkChoice = z.object({
  index: z.int(),
  delta: z.object({
    role: z.literal("assistant").optional(),
    content: z.string().optional(),
    ...Reasoning.shape,
    tool_calls: oneOrMore(CallDelta).optional(),
  }),
  logprobs: Logprobs,
  finish_reason: FinishReason.nullable(),
  stop_reason: StopReason,
  token_ids: TokenIds,
});
export type ChunkChoice = z.output<typeof ChunkChoice>;

export const ChatChunk = z
  .object({
    ...headFields("chat.completion.chunk"),
    choices: z.array(ChunkChoice),
    usage: Usage.optional(),
    ...Prompt.shape,
  })
  .meta({ id: "ChatCompletionChunk" });

/** How a request wants its choices spelled. */
export interface ChatStyle extends LogprobStyle {
  readonly reasoningField: AppOptions["reasoningField"] | "none";
  /** The tokens that have logprobs: the content's, or all that were sampled. */
  readonly logprobs?: "content" | "all";
  readonly listsIds: boolean;
}

export const FINISH_REASONS = { end: "stop", length: "length", calls: "tool_calls" } as const satisfies Record<
  Ending["reason"],
  string
>;

export function reasoningOf(text: string, { reasoningField }: ChatStyle): z.output<typeof Reasoning> | undefined {
  if (text === "" || reasoningField === "none") return undefined;
  return reasoningField === "both" ? { reasoning: text, reasoning_content: text } : { [reasoningField]: text };
}

export function logprobsOf(tokens: readonly ListedToken[], style: LogprobStyle): z.output<typeof Logprobs> {
  return { content: tokens.map((token) => chatLogprob(token, style)), refusal: null };
}

export function sampledFields(
  tokens: readonly ListedToken[],
  style: ChatStyle,
): Partial<Pick<ChunkChoice, "logprobs" | "token_ids">> {
  return {
    ...(style.logprobs === "all" && { logprobs: logprobsOf(tokens, style) }),
    ...(style.listsIds && { token_ids: idsOf(tokens) }),
  };
}

export function chatChoice(choice: FoldedChoice, index: number, style: ChatStyle): z.output<typeof Choice> {
  const text = textOf(choice, "text");
  const reasoning = reasoningOf(textOf(choice, "reasoning"), style);
  const [call, ...calls] = choice.blocks.flatMap((block) =>
    block.kind === "call" ? toolCall(block.name, block.text) : [],
  );
  return {
    index,
    message: {
      role: "assistant",
      content: text === "" && (call || reasoning) ? null : text,
      refusal: null,
      ...reasoning,
      tool_calls: call && [call, ...calls],
    },
    logprobs: style.logprobs ? logprobsOf(choice.tokens, style) : null,
    finish_reason: FINISH_REASONS[choice.ending.reason],
    stop_reason: choice.ending.stop,
    ...sampledFields(choice.sampled, style),
  };
}
