// The schemas of function tools and calls that OpenAI's and Cohere's APIs share.

import * as z from "zod";
import { stringifyExact } from "../../common/exact-json.ts";
import { ApiError } from "../http/api-error.ts";
import { parseJson } from "../http/json-body.ts";
import { randomId } from "../http/stamps.ts";
import { jsonObject, optional } from "./fields.ts";

/** Some clients send a schema as JSON text, and PHP and Lua write an empty one as `[]`. */
function schemaMeant(sent: unknown): unknown {
  if (Array.isArray(sent) && sent.length === 0) return undefined;
  if (typeof sent !== "string") return sent;
  try {
    return sent.trim() === "" ? undefined : parseJson(sent);
  } catch (error) {
    if (error instanceof ApiError) return sent;
    throw error;
  }
}

/** A tool's schema, in any dialect. */
export const ToolParameters = z.preprocess(schemaMeant, optional(jsonObject)).optional();

/** A function as OpenAI's and Cohere's APIs declare it. It has the shape of the engine's Tool. */
export const FunctionTool = z.object({
  name: z.string().min(1),
  description: optional(z.string()),
  parameters: ToolParameters,
  strict: optional(z.boolean()),
});

/** A past call. Some clients replay its arguments parsed. */
export const PastCall = z
  .object({
    id: z.string(),
    function: z.object({ name: z.string(), arguments: optional(z.union([z.string(), jsonObject])) }),
  })
  .transform(({ id, function: { name, arguments: sent = "" } }) => ({
    id,
    name,
    arguments: typeof sent === "string" ? sent : stringifyExact(sent),
  }));

export const ToolCall = z.object({
  id: z.string(),
  type: z.literal("function"),
  function: z.object({ name: z.string(), arguments: z.string() }),
});

export function toolCall(name: string, text: string): z.output<typeof ToolCall> {
  return { id: randomId("call_"), type: "function", function: { name, arguments: text } };
}
