// The body of a Messages reply.

import * as z from "zod";
import type { Block, Ending, Usage as Ledger } from "../../engine/outputs/event.ts";
import type { FoldedBlock } from "../../engine/outputs/fold.ts";
import { jsonObject } from "../common/fields.ts";
import { parsedArguments } from "../common/parsed-arguments.ts";
import { sealThought } from "../common/sealed-thought.ts";
import { randomId } from "../http/stamps.ts";

// Anthropic's SDK types make most fields required and nullable, so this dialect sends many nulls.

export const OutputBlock = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("text"), text: z.string(), citations: z.null() }),
    z.object({ type: z.literal("thinking"), thinking: z.string(), signature: z.string() }),
    z.object({
      type: z.literal("tool_use"),
      id: z.string(),
      name: z.string(),
      input: jsonObject,
      caller: z.object({ type: z.literal("direct") }),
    }),
  ])
  .meta({ id: "AnthropicOutputBlock" });
type OutputBlock = z.output<typeof OutputBlock>;

export const Counts = z.object({
  input_tokens: z.int(),
  cache_read_input_tokens: z.int(),
  cache_creation_input_tokens: z.int(),
  output_tokens: z.int(),
  output_tokens_details: z.object({ thinking_tokens: z.int() }).nullable(),
  server_tool_use: z.null(),
});

export const Stop = z.object({
  stop_reason: z.enum(["end_turn", "max_tokens", "stop_sequence", "tool_use"]).nullable(),
  stop_sequence: z.string().nullable(),
  stop_details: z.null(),
  container: z.null(),
});

export const OutputMessage = z
  .object({
    id: z.string(),
    type: z.literal("message"),
    role: z.literal("assistant"),
    model: z.string(),
    content: z.array(OutputBlock),
    ...Stop.shape,
    diagnostics: z.null(),
    usage: Counts.extend({
      cache_creation: z.null(),
      inference_geo: z.null(),
      service_tier: z.null(),
      speed: z.null(),
    }),
  })
  .meta({ id: "AnthropicMessage" });
type OutputMessage = z.output<typeof OutputMessage>;

export interface MessageStyle {
  readonly model: string;
  /** Whether a thought travels only in its signature. */
  readonly omitsThoughts: boolean;
}

/** Here `input_tokens` leaves out what came from the cache. */
export function countsOf({
  promptTokens,
  cachedTokens,
  outputTokens,
  reasoningTokens,
}: Ledger): z.output<typeof Counts> {
  return {
    input_tokens: promptTokens - cachedTokens,
    cache_read_input_tokens: cachedTokens,
    cache_creation_input_tokens: 0,
    output_tokens: outputTokens,
    output_tokens_details: reasoningTokens > 0 ? { thinking_tokens: reasoningTokens } : null,
    server_tool_use: null,
  };
}

const STOP_REASONS = { end: "end_turn", calls: "tool_use", length: "max_tokens" } as const;

export function stopOf(ending: Ending | undefined): z.output<typeof Stop> {
  const sequence = ending?.reason === "end" && typeof ending.stop === "string" ? ending.stop : null;
  const reason = ending ? STOP_REASONS[ending.reason] : null;
  return {
    stop_reason: sequence ? "stop_sequence" : reason,
    stop_sequence: sequence,
    stop_details: null,
    container: null,
  };
}

export function outputMessage(
  model: string,
  content: OutputBlock[],
  ending: Ending | undefined,
  ledger: Ledger,
): OutputMessage {
  return {
    id: randomId("msg_"),
    type: "message",
    role: "assistant",
    model,
    content,
    ...stopOf(ending),
    diagnostics: null,
    usage: { ...countsOf(ledger), cache_creation: null, inference_geo: null, service_tier: null, speed: null },
  };
}

export function emptyBlock(block: Block): OutputBlock {
  if (block.kind === "call") {
    return { type: "tool_use", id: randomId("toolu_"), name: block.name, input: {}, caller: { type: "direct" } };
  }
  return block.kind === "text"
    ? { type: "text", text: "", citations: null }
    : { type: "thinking", thinking: "", signature: "" };
}

export const signatureOf = (thought: string, style: MessageStyle): string =>
  sealThought(style.omitsThoughts ? thought : "");

export function outputBlock(folded: FoldedBlock, style: MessageStyle): OutputBlock {
  const { text } = folded;
  const block = emptyBlock(folded);
  if (block.type === "text") return { ...block, text };
  if (block.type === "tool_use") return { ...block, input: parsedArguments(text) };
  return { ...block, thinking: style.omitsThoughts ? "" : text, signature: signatureOf(text, style) };
}
