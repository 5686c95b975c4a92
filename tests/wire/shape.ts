// The exact fields of a chat reply, written from docs/api.md and not from the server's own schemas.
// An optional field is absent when unset, never null. A field that is not listed here is a fault.

import * as z from "zod";

const text = z.string().min(1);
const count = z.int().min(0);
const Logprob = { token: z.string(), logprob: z.number().min(-9999).max(0), bytes: z.array(z.int().min(0).max(255)) };
const Logprobs = z.strictObject({
  content: z.array(z.strictObject({ ...Logprob, top_logprobs: z.array(z.strictObject(Logprob)) })),
  refusal: z.null(),
});
const Usage = z
  .strictObject({
    prompt_tokens: count,
    completion_tokens: count,
    total_tokens: count,
    completion_tokens_details: z.strictObject({ reasoning_tokens: count.min(1) }).optional(),
  })
  .refine((usage) => usage.total_tokens === usage.prompt_tokens + usage.completion_tokens);
const Finish = z.enum(["stop", "length", "tool_calls"]);
const head = { id: text, created: count, model: text };
const choice = { index: count, logprobs: Logprobs.nullable(), stop_reason: z.union([text, count]).optional() };
const Call = z.strictObject({
  id: text,
  type: z.literal("function"),
  function: z.strictObject({ name: text, arguments: z.string() }),
});

const Message = z.strictObject({
  role: z.literal("assistant"),
  content: z.string().nullable(),
  refusal: z.null(),
  reasoning: text.optional(),
  tool_calls: z.array(Call).min(1).optional(),
});
const Body = z.strictObject({
  ...head,
  object: z.literal("chat.completion"),
  choices: z.array(z.strictObject({ ...choice, message: Message, finish_reason: Finish })).min(1),
  usage: Usage,
});

const CallDelta = z.union([
  Call.extend({ index: count }),
  z.strictObject({ index: count, function: z.strictObject({ arguments: text }) }),
]);
const Delta = z.strictObject({
  role: z.literal("assistant").optional(),
  content: z.string().optional(),
  reasoning: text.optional(),
  tool_calls: z.array(CallDelta).min(1).optional(),
});
const Chunk = z.strictObject({
  ...head,
  object: z.literal("chat.completion.chunk"),
  choices: z.array(z.strictObject({ ...choice, delta: Delta, finish_reason: Finish.nullable() })).max(1),
  usage: Usage.optional(),
});

const ErrorBody = z.strictObject({
  error: z.strictObject({ message: text, type: text, param: text.nullable(), code: text.nullable() }),
});

export const assertBodyShape = (body) => void Body.parse(body);
export const assertChunkShape = (chunk) => void Chunk.parse(chunk);
export const assertErrorShape = (body) => void ErrorBody.parse(body);
