// The schema of a Responses request.

import * as z from "zod";
import type { Format } from "../../engine/grammar/format.ts";
import { blankable, ignored, jsonObject, lenient, list, optional, refused } from "../common/fields.ts";
import { mediaFields } from "../common/image-fields.ts";
import { LIMITS } from "../http/limits.ts";
import { ReasoningEffort } from "../openai/conversation.ts";
import { ANY_OBJECT, type Constraint, constraintOf, StructuredOutputs } from "../openai/format.ts";
import { DecodingFields } from "../openai/generation-fields.ts";
import { Alternatives } from "../openai/logprobs.ts";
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

const CHAT_HAS_IT = "Use /v1/chat/completions.";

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
    top_logprobs: optional(Alternatives),
    include: optional(list(z.string(), LIMITS.parts)),
    metadata: optional(z.record(z.string(), z.string())),
    store: optional(z.boolean()),
    stream: optional(z.boolean()),
    structured_outputs: blankable(StructuredOutputs),
    include_reasoning: lenient(z.boolean()),

    truncation: ignored("Use truncate_prompt_tokens, or shorten the input yourself.", "disabled"),
    enable_response_messages: ignored("Use return_token_ids on /v1/chat/completions.", false),
    previous_input_messages: ignored("Use input, or previous_response_id."),

    background: refused("Use stream.", false),
    conversation: refused("Use previous_response_id."),
    prompt: refused("Send instructions and input."),
    context_management: refused("Shorten the input yourself."),
    moderation: refused("This server has no moderation model."),
    response_format: refused("Use text.format."),
    prompt_logprobs: refused(CHAT_HAS_IT),
    logprob_token_ids: refused(CHAT_HAS_IT),
    return_token_ids: refused(CHAT_HAS_IT, false),
    return_tokens_as_token_ids: refused(CHAT_HAS_IT, false),
  })
  .meta({ id: "ResponsesRequest" });
export type ResponsesBody = z.output<typeof ResponsesBody>;

function formatOf({ text }: ResponsesBody): Format | undefined {
  const format = text?.format;
  if (format?.type === "json_schema") return { kind: "json", schema: format.schema, strict: format.strict ?? false };
  return format?.type === "json_object" ? ANY_OBJECT : undefined;
}

export function constraintIn(body: ResponsesBody): Constraint | undefined {
  const format = formatOf(body);
  return constraintOf(
    { structured_outputs: body.structured_outputs },
    format && [{ format, path: ["text", "format"] }],
  );
}
