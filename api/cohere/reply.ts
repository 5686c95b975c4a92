// The body of a Cohere chat reply.

import * as z from "zod";
import type { Ending, Usage as Ledger } from "../../engine/outputs/event.ts";
import type { FoldedChoice } from "../../engine/outputs/fold.ts";
import { ToolCall, toolCall } from "../common/function-tool.ts";

export const ContentItem = z.union([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("thinking"), thinking: z.string() }),
]);

const Tokens = z.object({ input_tokens: z.int(), output_tokens: z.int() });

export const Outcome = z.object({
  finish_reason: z.enum(["COMPLETE", "STOP_SEQUENCE", "MAX_TOKENS", "TOOL_CALL", "ERROR"]),
  usage: z.object({ billed_units: Tokens, tokens: Tokens, cached_tokens: z.int() }),
});

export const CohereReply = z
  .object({
    id: z.string(),
    message: z.object({
      role: z.literal("assistant"),
      content: z.array(ContentItem).min(1).optional(),
      tool_calls: z.array(ToolCall).min(1).optional(),
    }),
    ...Outcome.shape,
  })
  .meta({ id: "CohereChatResponse" });

export function contentItem(kind: "text" | "reasoning", text: string): z.output<typeof ContentItem> {
  return kind === "text" ? { type: "text", text } : { type: "thinking", thinking: text };
}

export function usageOf({ promptTokens, outputTokens, cachedTokens }: Ledger): z.output<typeof Outcome>["usage"] {
  const tokens = { input_tokens: promptTokens, output_tokens: outputTokens };
  return { billed_units: tokens, tokens, cached_tokens: cachedTokens };
}

export function outcomeOf({ reason, stop }: Ending, ledger: Ledger): z.output<typeof Outcome> {
  const reasons = {
    end: stop === undefined ? "COMPLETE" : "STOP_SEQUENCE",
    calls: "TOOL_CALL",
    length: "MAX_TOKENS",
  } as const;
  return { finish_reason: reasons[reason], usage: usageOf(ledger) };
}

export function cohereReply({ blocks, ending }: FoldedChoice, ledger: Ledger): z.output<typeof CohereReply> {
  const content = blocks.flatMap((block) => (block.kind === "call" ? [] : contentItem(block.kind, block.text)));
  const calls = blocks.flatMap((block) => (block.kind === "call" ? toolCall(block.name, block.text) : []));
  return {
    id: crypto.randomUUID(),
    message: {
      role: "assistant",
      content: content.length > 0 ? content : undefined,
      tool_calls: calls.length > 0 ? calls : undefined,
    },
    ...outcomeOf(ending, ledger),
  };
}
