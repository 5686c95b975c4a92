// The schemas of function tools and calls that OpenAI's and Cohere's APIs share.

import * as z from "zod";
import { randomId } from "../http/stamps.ts";
import { jsonObject, optional } from "./fields.ts";

/** A function as OpenAI's and Cohere's APIs declare it. It has the shape of the engine's Tool. */
export const FunctionTool = z.object({
  name: z.string().min(1),
  description: optional(z.string()),
  parameters: optional(jsonObject),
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
    arguments: typeof sent === "string" ? sent : JSON.stringify(sent),
  }));

export const ToolCall = z.object({
  id: z.string(),
  type: z.literal("function"),
  function: z.object({ name: z.string(), arguments: z.string() }),
});

export function toolCall(name: string, text: string): z.output<typeof ToolCall> {
  return { id: randomId("call_"), type: "function", function: { name, arguments: text } };
}
