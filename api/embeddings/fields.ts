// The request fields and the usage that the pooling routes share.

import * as z from "zod";
import type { EmbedOptions, InputOptions } from "../../engine/inputs/pooling/request.ts";
import type { Reply } from "../../engine/outputs/event.ts";
import type { Refusal } from "../../engine/refusal.ts";
import { ignored, oneOrBatch, optional, refused } from "../common/fields.ts";
import { priorityField } from "../common/priority.ts";
import { RequestId, replyId } from "../common/request-id.ts";
import type { Path } from "../http/api-error.ts";
import { unixSeconds } from "../http/stamps.ts";

/** The most texts, or pairs, in one request. It is OpenAI's limit. */
export const MOST_INPUTS = 2048;

/** The fields that every pooling route takes. */
export const PoolingFields = z.object({
  model: optional(z.string()),
  truncate_prompt_tokens: optional(z.union([z.literal(-1), z.int().min(1)])).meta({
    description: "Cuts each input to this many tokens, or with -1 to the model's limit. Unset, a long one is refused.",
  }),
  truncation_side: optional(z.enum(["left", "right"])),
  use_activation: optional(z.boolean()),
  priority: priorityField,
  request_id: RequestId,
  padding: ignored("An input is never padded.", "do_not_pad"),
});

export function inputOptionsOf(body: z.output<typeof PoolingFields>): InputOptions {
  return {
    truncateTo: body.truncate_prompt_tokens,
    truncationSide: body.truncation_side,
    activates: body.use_activation,
  };
}

/** The fields of the routes that take single texts. */
export const TextFields = z.object({
  ...PoolingFields.shape,
  messages: refused("Send the text as input."),
  input: oneOrBatch(MOST_INPUTS),
  add_special_tokens: optional(z.boolean()),
});

/** Those of the routes that answer with vectors. */
export const VectorFields = z.object({
  ...TextFields.shape,
  encoding_format: optional(z.enum(["float", "base64"])),
  dimensions: optional(z.int().min(1)),
  normalize: optional(z.boolean()).meta({ description: "vLLM's older name for use_activation." }),
  embed_dtype: refused("Vectors are float32.", "float32"),
  late_chunking_params: refused("Ask /pooling for token_embed, and pool the rows yourself."),
  endianness: refused("Vectors are little-endian.", "native", "little"),
});

export function vectorOptionsOf(body: z.output<typeof VectorFields>): EmbedOptions {
  return { ...inputOptionsOf(body), activates: body.use_activation ?? body.normalize, dimensions: body.dimensions };
}

export function base64({ buffer, byteOffset, byteLength }: Float32Array): string {
  return new Uint8Array(buffer, byteOffset, byteLength).toBase64();
}

export const Usage = z.object({ prompt_tokens: z.int(), total_tokens: z.int() }).meta({ id: "PoolingUsage" });

export const usageOf = (tokens: number): z.output<typeof Usage> => ({ prompt_tokens: tokens, total_tokens: tokens });

export const trackedUsage = (tokens: number): Pick<Reply, "usage"> => ({
  usage: { promptTokens: tokens, cachedTokens: 0, outputTokens: 0, reasoningTokens: 0 },
});

/** Spells a Refusal's field. `inputs` names the field that holds the inputs, and `listed` says if it is a list. */
export function speller(inputs: string, listed: boolean): (field: Refusal["field"]) => Path {
  return ([name, ...rest]) => {
    if (name === "inputs") return listed ? [inputs, ...rest] : [inputs];
    if (name === "truncateTo") return ["truncate_prompt_tokens"];
    if (name === "templateArguments") return rest[0] === "instruction" ? rest : ["chat_template_kwargs", ...rest];
    return name === undefined ? [] : [name, ...rest];
  };
}

/** How a reply that lists a result for each input starts. */
export const ListHead = z.object({ id: z.string(), object: z.literal("list"), created: z.int(), model: z.string() });

export function listHead(prefix: string, body: { request_id?: string }, model: string): z.output<typeof ListHead> {
  return { id: replyId(prefix, body), object: "list", created: unixSeconds(), model };
}
