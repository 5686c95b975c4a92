// The schema of a Cohere chat request, and its translation into a ChatRequest.

import * as z from "zod";
import { mergeExact, stringifyExact } from "../../common/exact-json.ts";
import type { JsonObject } from "../../common/json.ts";
import type { ChatRequest, Message } from "../../engine/chat/request.ts";
import type { Format } from "../../engine/grammar/format.ts";
import type { GenerationParams } from "../../engine/inputs/plan-jobs.ts";
import type { Refusal } from "../../engine/refusal.ts";
import {
  Content,
  contentOf,
  joinParts,
  type Piece,
  resultPiece,
  type Sight,
  thoughtAndText,
  turnPieces,
} from "../common/content.ts";
import { blankable, ignored, jsonObject, list, optional, refused, tagged } from "../common/fields.ts";
import { FunctionTool, PastCall } from "../common/function-tool.ts";
import { imageFields, mediaFields, processorArgumentsOf } from "../common/image-fields.ts";
import { priorityField } from "../common/priority.ts";
import { CacheSalt, StopStrings, samplingFields, samplingOf, stopStringsOf } from "../common/sampling-fields.ts";
import { transferParams, watermarking } from "../common/vllm-fields.ts";
import type { Path } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";

const ResultPart = tagged([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("document"), document: z.object({ data: z.union([z.string(), jsonObject]) }) }),
  z.object({ type: z.literal("image_url"), ...imageFields }),
  z.object({ type: z.literal("image"), ...imageFields }),
]);

const CohereMessage = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["system", "user"]), content: Content }),
  z.object({
    role: z.literal("assistant"),
    content: optional(Content),
    tool_plan: optional(z.string()),
    tool_calls: optional(list(PastCall, LIMITS.parts)),
  }),
  z.object({
    role: z.literal("tool"),
    tool_call_id: z.string(),
    content: optional(z.union([z.string(), list(ResultPart, LIMITS.parts)])),
  }),
]);

const Document = z.union([z.string(), z.object({ id: optional(z.string()), data: z.union([z.string(), jsonObject]) })]);

const { temperature, seed, frequency_penalty, presence_penalty, top_k: k, top_p: p } = samplingFields;

export const CohereBody = z
  .object({
    model: optional(z.string()),
    messages: list(CohereMessage, LIMITS.messages, 1),
    tools: optional(list(z.object({ function: FunctionTool }), LIMITS.tools)),
    strict_tools: optional(z.boolean()),
    tool_choice: optional(z.enum(["REQUIRED", "NONE"])),
    response_format: optional(z.object({ type: z.enum(["text", "json_object"]), json_schema: optional(jsonObject) })),
    thinking: optional(z.object({ type: z.enum(["enabled", "disabled"]), token_budget: optional(z.int().min(0)) })),
    chat_template_kwargs: optional(jsonObject),
    ...mediaFields,
    max_tokens: optional(z.int().min(1)),
    stop_sequences: optional(StopStrings),
    stream: optional(z.boolean()),
    cache_salt: CacheSalt,
    ...{ temperature, seed, frequency_penalty, presence_penalty, k, p },
    documents: blankable(list(Document, LIMITS.parts)),
    priority: priorityField,

    citation_options: ignored("This server writes no citations.", { mode: "OFF" }, { mode: "DISABLED" }),
    safety_mode: ignored("Put safety instructions in a system message.", "OFF", "NONE"),
    ...{ watermarking, kv_transfer_params: transferParams },

    logprobs: refused("Use /v1/chat/completions.", false),
  })
  .meta({ id: "CohereChatRequest" });
type CohereBody = z.output<typeof CohereBody>;

function pieceOf(part: z.output<typeof ResultPart>, path: Path, sight: Sight): Piece {
  if (part.type === "other") return resultPiece({ type: part.sentType }, path, sight);
  if (part.type !== "document") return resultPiece(part, path, sight);
  const { data } = part.document;
  return typeof data === "string" ? data : stringifyExact(data);
}

function messageOf(message: z.output<typeof CohereMessage>, index: number, sight: Sight): Message {
  const path = ["messages", index, "content"];
  if (message.role === "tool") {
    const { content = "", tool_call_id: callId } = message;
    const pieces =
      typeof content === "string" ? [content] : content.map((part, at) => pieceOf(part, [...path, at], sight));
    return { role: "tool", callId, ...contentOf(pieces) };
  }
  if (message.role !== "assistant")
    return { role: message.role, ...contentOf(turnPieces(message.content, path, sight)) };
  const { thought, text } = thoughtAndText(message.content, path, sight);
  const { tool_plan: plan = "", tool_calls: calls = [] } = message;
  return { role: "assistant", reasoning: thought, text: joinParts([plan, text]), calls };
}

function formatOf({ response_format: format }: CohereBody): Format | undefined {
  if (format?.type !== "json_object") return undefined;
  return { kind: "json", schema: format.json_schema ?? { type: "object" }, strict: false };
}

/** Templates take a document as one flat object. */
function documentOf(document: z.output<typeof Document>): JsonObject {
  const { id, data } = typeof document === "string" ? { id: undefined, data: document } : document;
  return mergeExact(id === undefined ? {} : { id }, typeof data === "string" ? { text: data } : data);
}

const MODES = { REQUIRED: "required", NONE: "none" } as const;

export function chatRequestOf(body: CohereBody, sight: Sight): ChatRequest {
  const { thinking, tool_choice: choice } = body;
  const messages = body.messages.map((message, index) => messageOf(message, index, sight));
  return {
    messages,
    ...processorArgumentsOf(body, messages),
    tools: (body.tools ?? []).map((tool) => ({ ...tool.function, strict: body.strict_tools })),
    toolChoice: { mode: choice ? MODES[choice] : "auto", parallel: true },
    format: formatOf(body),
    ...(body.documents && { documents: body.documents.map(documentOf) }),
    templateArguments: mergeExact(
      thinking && { enable_thinking: thinking.type === "enabled" },
      body.chat_template_kwargs,
    ),
    thinkingBudget: thinking?.token_budget,
    ending: "open",
  };
}

export function generationOf(body: CohereBody): GenerationParams {
  return {
    sampling: samplingOf({ ...body, top_k: body.k, top_p: body.p }),
    cacheSalt: body.cache_salt,
    maxTokens: body.max_tokens,
    stopStrings: stopStringsOf(body.stop_sequences),
  };
}

const SPELLINGS: Record<string, Path> = {
  format: ["response_format"],
  toolChoice: ["tool_choice"],
  thinkingBudget: ["thinking", "token_budget"],
  templateArguments: ["chat_template_kwargs"],
  processorArguments: ["mm_processor_kwargs"],
};

export function spellField(field: Refusal["field"]): Path {
  const [head = ""] = field;
  return head === "tools" && field.length > 2 ? field.toSpliced(2, 0, "function") : (SPELLINGS[head] ?? field);
}
