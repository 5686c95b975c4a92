// The schemas of a response, its output items and its stream events.

import * as z from "zod";
import { jsonObject } from "../common/fields.ts";
import { ReasoningEffort } from "../openai/conversation.ts";
import { ChatLogprob } from "../openai/logprobs.ts";
import { TextFormat } from "./request.ts";
import { ShownTool, ToolChoiceField } from "./tools.ts";

export const Status = z.enum(["in_progress", "completed", "incomplete"]);
export type Status = z.output<typeof Status>;

const logprobs = z.array(ChatLogprob);
const OutputText = z.object({
  type: z.literal("output_text"),
  text: z.string(),
  annotations: z.array(z.never()),
  logprobs,
});
const ReasoningText = z.object({ type: z.literal("reasoning_text"), text: z.string() });
const item = { id: z.string(), status: Status };
const call = { ...item, call_id: z.string(), name: z.string(), namespace: z.string().optional() };

export const OutputItem = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("message"), ...item, role: z.literal("assistant"), content: z.array(OutputText) }),
    z.object({
      type: z.literal("reasoning"),
      ...item,
      summary: z.array(z.never()),
      content: z.array(ReasoningText),
      encrypted_content: z.string().optional(),
    }),
    z.object({ type: z.literal("function_call"), ...call, arguments: z.string() }),
    z.object({ type: z.literal("custom_tool_call"), ...call, input: z.string() }),
    z.object({
      type: z.literal("tool_search_call"),
      ...item,
      call_id: z.string(),
      execution: z.literal("client"),
      arguments: jsonObject,
    }),
  ])
  .meta({ id: "ResponsesOutputItem" });
export type OutputItem = z.output<typeof OutputItem>;

export const ResponseObject = z
  .object({
    id: z.string(),
    object: z.literal("response"),
    created_at: z.int(),
    completed_at: z.int().optional(),
    model: z.string(),
    status: z.enum([...Status.options, "failed"]),
    error: z.object({ code: z.literal("server_error"), message: z.string() }).nullable(),
    incomplete_details: z.object({ reason: z.literal("max_output_tokens") }).nullable(),
    output: z.array(OutputItem),
    usage: z
      .object({
        input_tokens: z.int(),
        input_tokens_details: z.object({ cached_tokens: z.int(), cache_write_tokens: z.int() }),
        output_tokens: z.int(),
        output_tokens_details: z.object({ reasoning_tokens: z.int() }),
        total_tokens: z.int(),
      })
      .optional(),

    instructions: z.string().nullable(),
    previous_response_id: z.string().optional(),
    tools: z.array(ShownTool),
    tool_choice: ToolChoiceField,
    parallel_tool_calls: z.boolean(),
    text: z.object({ format: TextFormat }),
    reasoning: z.object({ effort: ReasoningEffort }).optional(),
    max_output_tokens: z.int().optional(),
    temperature: z.number().nullable(),
    top_p: z.number().nullable(),
    metadata: z.record(z.string(), z.string()).nullable(),
    store: z.boolean(),
  })
  .meta({ id: "Response" });
export type ResponseObject = z.output<typeof ResponseObject>;

const event = { sequence_number: z.int() };
const inItem = { ...event, item_id: z.string(), output_index: z.int() };
const inPart = { ...inItem, content_index: z.int() };

export const ResponseEvent = z
  .discriminatedUnion("type", [
    z.object({
      type: z.enum([
        "response.created",
        "response.in_progress",
        "response.completed",
        "response.incomplete",
        "response.failed",
      ]),
      ...event,
      response: ResponseObject,
    }),
    z.object({
      type: z.enum(["response.output_item.added", "response.output_item.done"]),
      ...event,
      output_index: z.int(),
      item: OutputItem,
    }),
    z.object({
      type: z.enum(["response.content_part.added", "response.content_part.done"]),
      ...inPart,
      part: z.union([OutputText, ReasoningText]),
    }),
    z.object({ type: z.literal("response.output_text.delta"), ...inPart, delta: z.string(), logprobs }),
    z.object({ type: z.literal("response.output_text.done"), ...inPart, text: z.string(), logprobs }),
    z.object({ type: z.literal("response.reasoning_text.delta"), ...inPart, delta: z.string() }),
    z.object({ type: z.literal("response.reasoning_text.done"), ...inPart, text: z.string() }),
    z.object({
      type: z.enum(["response.function_call_arguments.delta", "response.custom_tool_call_input.delta"]),
      ...inItem,
      delta: z.string(),
    }),
    z.object({
      type: z.literal("response.function_call_arguments.done"),
      ...inItem,
      name: z.string(),
      arguments: z.string(),
    }),
    z.object({ type: z.literal("response.custom_tool_call_input.done"), ...inItem, input: z.string() }),
    z.object({ type: z.literal("error"), ...event, code: z.string(), message: z.string(), param: z.null() }),
  ])
  .meta({ id: "ResponsesEvent" });
export type ResponseEvent = z.output<typeof ResponseEvent>;

type WithoutNumber<Event> = Event extends unknown ? Omit<Event, "sequence_number"> : never;
export type UnnumberedEvent = WithoutNumber<ResponseEvent>;
