// The schema of a Responses request.

import * as z from "zod";
import type { Format } from "../../engine/grammar/format.ts";
import { jsonObject, list, optional, refused } from "../common/fields.ts";
import { mediaFields } from "../common/image-fields.ts";
import { LIMITS } from "../http/limits.ts";
import { ReasoningEffort } from "../openai/conversation.ts";
import { ANY_OBJECT } from "../openai/format.ts";
import { DecodingFields } from "../openai/generation-fields.ts";
import { Input } from "./input.ts";
import { ToolChoiceField, ToolEntry } from "./tools.ts";

export const TextFormat = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.object({
    type: z.literal("json_schema"),
    name: z.string().default("response"),
    schema: jsonObject,
    strict: optional(z.boolean()),
  }),
]);

export const ResponsesBody = z
  .object({
    model: optional(z.string()),
    input: Input.nullish(),
    instructions: optional(z.string()),
    previous_response_id: optional(z.string()),
    tools: optional(list(ToolEntry, LIMITS.tools)),
    tool_choice: optional(ToolChoiceField),
    parallel_tool_calls: optional(z.boolean()),
    text: optional(z.object({ format: optional(TextFormat) })),
    reasoning: optional(z.object({ effort: optional(ReasoningEffort) })),
    chat_template_kwargs: optional(jsonObject),
    ...mediaFields,
    thinking_token_budget: optional(z.int().min(0)),
    max_output_tokens: optional(z.int().min(1)),
    ...DecodingFields.shape,
    top_logprobs: optional(z.int().min(0).max(LIMITS.topLogprobs)),
    include: optional(list(z.string(), LIMITS.parts)),
    metadata: optional(z.record(z.string(), z.string())),
    store: optional(z.boolean()),
    stream: optional(z.boolean()),

    background: refused("Use stream.", false),
    conversation: refused("Use previous_response_id."),
    prompt: refused("Send instructions and input."),
    context_management: refused("Shorten the input yourself."),
    moderation: refused("This server has no moderation model."),
    response_format: refused("Use text.format."),
    structured_outputs: refused("Use text.format, or /v1/chat/completions."),
  })
  .meta({ id: "ResponsesRequest" });
export type ResponsesBody = z.output<typeof ResponsesBody>;

export function formatOf({ text }: ResponsesBody): Format | undefined {
  const format = text?.format;
  if (format?.type === "json_schema") return { kind: "json", schema: format.schema, strict: format.strict ?? false };
  return format?.type === "json_object" ? ANY_OBJECT : undefined;
}
