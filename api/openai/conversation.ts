// Reads a chat request's messages and tools into a ChatRequest.

import * as z from "zod";
import { isObject } from "../../common/json.ts";
import type { ChatRequest, Message, ToolChoice } from "../../engine/chat/request.ts";
import {
  Content,
  contentOf,
  joinParts,
  resultPieces,
  type Sight,
  thoughtAndText,
  turnPieces,
} from "../common/content.ts";
import { blankable, jsonObject, list, optional, refused } from "../common/fields.ts";
import { FunctionTool, PastCall } from "../common/function-tool.ts";
import { mediaFields, processorArgumentsOf } from "../common/image-fields.ts";
import { invalid, type Path } from "../http/api-error.ts";
import { ignoredIf } from "../http/ignored-fields.ts";
import { LIMITS } from "../http/limits.ts";

const name = optional(z.string());

const AssistantMessage = z.object({
  role: z.literal("assistant"),
  content: optional(Content),
  refusal: optional(z.string()),
  reasoning: optional(z.string()),
  reasoning_content: optional(z.string()),
  tool_calls: optional(list(PastCall, LIMITS.parts)),
  audio: refused("This server reads no sound in a chat."),
  function_call: refused("Use tool_calls."),
});

const KnownMessage = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["system", "developer", "user"]), content: optional(Content), name }),
  AssistantMessage,
  z.object({ role: z.literal("tool"), content: optional(Content), tool_call_id: optional(z.string()), name }),
]);
const ROLES = ["system", "developer", "user", "assistant", "tool"];
const CustomRole = z
  .string()
  .min(1)
  .refine((role) => !ROLES.includes(role), { abort: true })
  .meta({ not: { enum: ROLES } });
/** As in vLLM, any other role goes to the template. */
const CustomMessage = z
  .object({ role: CustomRole, content: optional(Content), name })
  .transform(({ role, ...rest }) => ({ role: "user" as const, customRole: role, ...rest }));
const ChatMessage = z.union([KnownMessage, CustomMessage]).meta({ id: "ChatMessage" });

const NamedTool = z.object({ type: z.literal("function"), function: z.object({ name: z.string() }) });
const AllowedTools = z.object({
  type: z.literal("allowed_tools"),
  allowed_tools: z.object({ mode: z.enum(["auto", "required"]), tools: list(NamedTool, LIMITS.tools) }),
});

export const ReasoningEffort = z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"]);

export const ThinkingBudget = z.int().min(-1).meta({ description: "-1 is no limit." });

export const thinkingBudgetOf = ({
  thinking_token_budget: budget,
}: {
  thinking_token_budget?: number;
}): number | undefined => (budget === -1 ? undefined : budget);

/** Gives the judge of a list, of whose items `key` is ignored. */
const anyHas =
  (key: string) =>
  (items: unknown): string[] =>
    Array.isArray(items) && items.some((item) => isObject(item) && [item[key] ?? []].flat().some(Boolean)) ? [key] : [];

/** vLLM gives the template the tools that a message declares. */
export const markMessages = <Schema extends z.ZodType>(schema: Schema): Schema => ignoredIf(schema, anyHas("tools"));

const Tools = list(z.object({ type: optional(z.literal("function")), function: FunctionTool }), LIMITS.tools);

/** The fields that decide a chat prompt. */
export const Conversation = z.object({
  messages: markMessages(list(ChatMessage, LIMITS.messages, 1)),
  tools: ignoredIf(optional(Tools), anyHas("defer_loading")),
  documents: blankable(list(jsonObject, LIMITS.parts)),
  tool_choice: optional(
    z.union([z.enum(["none", "auto", "required"]), z.discriminatedUnion("type", [NamedTool, AllowedTools])]),
  ),
  parallel_tool_calls: optional(z.boolean()),
  reasoning_effort: optional(ReasoningEffort),
  thinking_token_budget: optional(ThinkingBudget),
  chat_template_kwargs: optional(jsonObject),
  add_generation_prompt: optional(z.boolean()),
  continue_final_message: optional(z.boolean()),
  ...mediaFields,

  functions: refused("Use tools."),
  function_call: refused("Use tool_choice.", "none"),
  chat_template: refused("Start the server with --chat-template."),
});
export type Conversation = z.output<typeof Conversation>;

function assistantTurn(message: z.output<typeof AssistantMessage>, path: Path, sight: Sight): Message {
  const { thought, text } = thoughtAndText(message.content, path, sight);
  return {
    role: "assistant",
    text: joinParts([text, message.refusal ?? ""]),
    reasoning: message.reasoning ?? message.reasoning_content ?? thought,
    calls: message.tool_calls ?? [],
  };
}

function messageOf(message: z.output<typeof ChatMessage>, index: number, sight: Sight): Message {
  const path = ["messages", index, "content"];
  if (message.role === "assistant") return assistantTurn(message, path, sight);
  const { content, ...rest } = message;
  if (rest.role !== "tool") return { ...rest, ...contentOf(turnPieces(content, path, sight)) };
  return {
    role: "tool",
    ...contentOf(resultPieces(content, path, sight)),
    callId: rest.tool_call_id ?? "",
    name: rest.name,
  };
}

function toolChoiceOf({
  tool_choice: choice = "auto",
  parallel_tool_calls: parallel = true,
}: Conversation): ToolChoice {
  if (typeof choice === "string") return { mode: choice, parallel };
  if (choice.type === "function") return { mode: "required", only: [choice.function.name], parallel: false };
  const { mode, tools } = choice.allowed_tools;
  return { mode, only: tools.map((tool) => tool.function.name), parallel };
}

function endingOf({
  add_generation_prompt: opens,
  continue_final_message: continues,
}: Conversation): ChatRequest["ending"] {
  if (opens && continues) {
    throw invalid(["continue_final_message"], "This cannot be true together with add_generation_prompt. Unset one.");
  }
  return continues ? "continue" : opens === false ? "closed" : "open";
}

export function chatRequestOf(body: Conversation, sight: Sight): ChatRequest {
  const messages = body.messages.map((message, index) => messageOf(message, index, sight));
  return {
    messages,
    ...processorArgumentsOf(body, messages),
    tools: (body.tools ?? []).map((tool) => tool.function),
    toolChoice: toolChoiceOf(body),
    ...(body.documents && { documents: body.documents }),
    templateArguments: body.chat_template_kwargs ?? {},
    reasoningEffort: body.reasoning_effort,
    thinkingBudget: thinkingBudgetOf(body),
    ending: endingOf(body),
  };
}
