// The schema of a Messages request, and its translation into a ChatRequest.

import * as z from "zod";
import { mergeExact } from "../../common/exact-json.ts";
import type { ChatRequest, Message, Tool, ToolChoice } from "../../engine/chat/request.ts";
import type { Refusal } from "../../engine/refusal.ts";
import { Content, plainText } from "../common/content.ts";
import { jsonObject, list, optional, refused } from "../common/fields.ts";
import { ToolParameters } from "../common/function-tool.ts";
import { CacheSalt, StopStrings, samplingFields } from "../common/sampling-fields.ts";
import { mergeAssistantRuns } from "../common/turns.ts";
import { invalid, type Path } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { InputMessage, messagesOf } from "./blocks.ts";

const ToolEntry = z.object({
  type: optional(
    z.string().meta({ description: "Tools of any type but custom are Anthropic's own, and are left out." }),
  ),
  name: optional(z.string()),
  description: optional(z.string()),
  input_schema: ToolParameters,
  strict: optional(z.boolean()),
});
type ToolEntry = z.output<typeof ToolEntry>;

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
  output_config: optional(
    z.object({ effort: optional(z.enum(["low", "medium", "high", "xhigh", "max"])), format: optional(OutputFormat) }),
  ),
  output_format: optional(OutputFormat),
  chat_template_kwargs: optional(jsonObject),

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
}).meta({ id: "AnthropicMessagesRequest" });

const isCustom = ({ type = "custom" }: ToolEntry): boolean => type === "custom";

function toolsOf({ tools = [] }: PromptBody): Tool[] {
  return tools.flatMap((entry, index) => {
    const { name, description, input_schema: parameters, strict } = entry;
    if (!isCustom(entry)) return [];
    if (name === undefined) throw invalid(["tools", index, "name"], "This field is required. Send a string.");
    return { name, description, parameters, strict };
  });
}

function toolChoiceOf({ tool_choice: choice = { type: "auto" } }: PromptBody): ToolChoice {
  if (choice.type === "tool") return { mode: "required", only: [choice.name], parallel: false };
  return { mode: choice.type === "any" ? "required" : choice.type, parallel: !choice.disable_parallel_tool_use };
}

/** Claude Code starts its system prompt with a header that changes on every request, defeating the prefix cache. */
const BILLING_HEADER = /^x-anthropic-billing-header:.*\n*/;

function systemOf({ system }: PromptBody): Message[] {
  const text = plainText(system, ["system"]).replace(BILLING_HEADER, "");
  return text === "" ? [] : [{ role: "system", text }];
}

export function chatRequestOf(body: PromptBody): ChatRequest {
  const { thinking, output_config: output } = body;
  const messages = mergeAssistantRuns([...systemOf(body), ...body.messages.flatMap(messagesOf)]);
  const last = messages.at(-1);
  const prefilled = last?.role === "assistant" && last.calls.length === 0;
  const schema = (output?.format ?? body.output_format)?.schema;
  return {
    messages: prefilled && last.text === "" ? messages.slice(0, -1) : messages,
    tools: toolsOf(body),
    toolChoice: toolChoiceOf(body),
    format: schema && { kind: "json", schema, strict: "always" },
    templateArguments: mergeExact(
      thinking && { enable_thinking: thinking.type !== "disabled" },
      body.chat_template_kwargs,
    ),
    reasoningEffort: output?.effort,
    thinkingBudget: thinking?.budget_tokens,
    ending: prefilled && last.text !== "" ? "continue" : "open",
  };
}

export function spellField([head, index, key]: Refusal["field"], body: PromptBody): Path {
  switch (head) {
    case "tools": {
      const place = (body.tools ?? []).flatMap((tool, at) => (isCustom(tool) ? at : []))[Number(index)];
      return place === undefined ? ["tools"] : ["tools", place, key === "parameters" ? "input_schema" : "name"];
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
    default:
      return ["messages"];
  }
}
