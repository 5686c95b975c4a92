// The schema of a Messages request, and its translation into a ChatRequest.

import * as z from "zod";
import { mergeExact } from "../../common/exact-json.ts";
import type { ChatRequest, Message, ToolChoice } from "../../engine/chat/request.ts";
import type { Refusal } from "../../engine/refusal.ts";
import { Content, contentOf, type Sight, turnPieces } from "../common/content.ts";
import { jsonObject, lenient, list, optional, refused } from "../common/fields.ts";
import { mediaFields, processorArgumentsOf } from "../common/image-fields.ts";
import { priorityField } from "../common/priority.ts";
import { CacheSalt, StopStrings, samplingFields } from "../common/sampling-fields.ts";
import { mergeAssistantRuns } from "../common/turns.ts";
import { mm_payload, transferParams, vllm_xargs, watermarking } from "../common/vllm-fields.ts";
import type { Path } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { Effort, InputMessage, readMessages } from "./blocks.ts";
import { ToolEntry, ToolList } from "./tools.ts";

const serial = { disable_parallel_tool_use: optional(z.boolean()) };
const OutputFormat = z.object({ type: z.literal("json_schema"), schema: jsonObject });

/** The fields that decide the prompt, which are all that count_tokens takes. */
export const PromptBody = z.object({
  model: optional(z.string()),
  system: optional(Content),
  messages: list(InputMessage, LIMITS.messages, 1),
  tools: optional(list(ToolEntry, LIMITS.tools)),
  tool_choice: optional(
    z.discriminatedUnion("type", [
      z.object({ type: z.enum(["auto", "any", "none"]), ...serial }),
      z.object({ type: z.literal("tool"), name: z.string(), ...serial }),
    ]),
  ),
  thinking: optional(
    z.object({
      type: z.enum(["enabled", "adaptive", "between_tools", "disabled"]),
      budget_tokens: optional(z.int().min(0)),
      display: optional(z.string()),
    }),
  ),
  output_config: optional(z.object({ effort: optional(Effort), format: optional(OutputFormat) })),
  output_format: optional(OutputFormat),
  chat_template_kwargs: optional(jsonObject),
  ...mediaFields,

  container: refused("This server runs no code."),
  mcp_servers: refused("Connect to them in the client, and list their tools."),
});
type PromptBody = z.output<typeof PromptBody>;

export const MessagesBody = PromptBody.extend({
  max_tokens: z.int().min(0),
  stop_sequences: optional(StopStrings),
  stream: optional(z.boolean()),
  cache_salt: CacheSalt,
  ...samplingFields,
  min_tokens: lenient(z.int().min(0).meta({ description: "Clamped to max_tokens." })),
  priority: priorityField,

  ...{ watermarking, vllm_xargs, mm_payload, kv_transfer_params: transferParams, ec_transfer_params: transferParams },
}).meta({ id: "AnthropicMessagesRequest" });

function toolChoiceOf({ tool_choice: choice = { type: "auto" } }: PromptBody): ToolChoice {
  if (choice.type === "tool") return { mode: "required", only: [choice.name], parallel: false };
  return { mode: choice.type === "any" ? "required" : choice.type, parallel: !choice.disable_parallel_tool_use };
}

/** Claude Code starts its system prompt with a header that changes on every request, defeating the prefix cache. */
const BILLING_HEADER = /^x-anthropic-billing-header:.*\n*/;

function systemOf({ system }: PromptBody, sight: Sight): Message[] {
  const { text, parts = [text] } = contentOf(turnPieces(system, ["system"], sight));
  const content = contentOf(
    parts.map((part, at) => (at === 0 && typeof part === "string" ? part.replace(BILLING_HEADER, "") : part)),
  );
  return content.text === "" && !content.parts ? [] : [{ role: "system", ...content }];
}

/** A system message may change the effort for the turns that follow it. */
function effortOf({ messages, output_config: output }: PromptBody): string | undefined {
  const changes = messages.flatMap((message) => (message.role === "system" && message.output_config?.effort) || []);
  return changes.at(-1) ?? output?.effort;
}

/** The request for the engine, and a function that names the field of its Refusal as the body has it. */
export function translate(
  body: PromptBody,
  sight: Sight,
): { request: ChatRequest; spell(field: Refusal["field"]): Path } {
  const { thinking, output_config: output, tool_choice: choice } = body;
  const tools = new ToolList(body.tools ?? []);
  const messages = mergeAssistantRuns([...systemOf(body, sight), ...readMessages(body.messages, tools, sight)]);
  // A forced call needs its tool, deferred or not.
  if (choice?.type === "tool") tools.load(choice.name);
  if (choice?.type === "any" && tools.tools.length === 0) tools.loadAll();
  const last = messages.at(-1);
  const prefilled = last?.role === "assistant" && last.calls.length === 0 && body.messages.at(-1)?.role !== "system";
  const schema = (output?.format ?? body.output_format)?.schema;
  const request: ChatRequest = {
    messages: prefilled && last.text === "" ? messages.slice(0, -1) : messages,
    ...processorArgumentsOf(body, messages),
    tools: tools.tools,
    toolChoice: toolChoiceOf(body),
    format: schema && { kind: "json", schema, strict: "always" },
    templateArguments: mergeExact(
      thinking && { enable_thinking: thinking.type !== "disabled" },
      body.chat_template_kwargs,
    ),
    reasoningEffort: effortOf(body),
    thinkingBudget: thinking?.budget_tokens,
    ending: prefilled && last.text !== "" ? "continue" : "open",
  };
  return { request, spell: (field) => spellField(field, body, tools) };
}

function spellField(field: Refusal["field"], body: PromptBody, tools: ToolList): Path {
  const [head, index, key] = field;
  // An image's place is in the body's own spelling already.
  if (head === "system" || (head === "messages" && key === "content")) return field;
  switch (head) {
    case "tools": {
      const path = tools.pathOf(Number(index));
      return path ? [...path, key === "parameters" ? "input_schema" : "name"] : ["tools"];
    }
    case "format":
      return body.output_config?.format ? ["output_config", "format"] : ["output_format"];
    case "toolChoice":
      return ["tool_choice"];
    case "reasoningEffort":
      return ["output_config", "effort"];
    case "thinkingBudget":
      return ["thinking", "budget_tokens"];
    case "templateArguments":
      return ["chat_template_kwargs"];
    case "processorArguments":
      return ["mm_processor_kwargs", ...field.slice(1)];
    default:
      return ["messages"];
  }
}
