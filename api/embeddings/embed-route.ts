// POST /v1/embeddings.

import * as z from "zod";
import { isBatch, oneOrBatch, optional, refused } from "../common/fields.ts";
import { findModel } from "../common/find-model.ts";
import { invalid, quoted, respelling } from "../http/api-error.ts";
import { LongList, longList } from "../http/json-response.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { randomId, unixSeconds } from "../http/stamps.ts";
import { openai } from "../openai/dialect.ts";
import { inputOptionsOf, MOST_INPUTS, PoolingFields, speller, trackedUsage, Usage, usageOf } from "./fields.ts";

const EmbeddingBody = z
  .object({
    ...PoolingFields.shape,
    messages: refused("Send the text as input."),
    input: oneOrBatch(MOST_INPUTS),
    encoding_format: optional(z.enum(["float", "base64"])),
    dimensions: optional(z.int().min(1)),
    add_special_tokens: optional(z.boolean()),
    normalize: optional(z.boolean()).meta({ description: "vLLM's older name for use_activation." }),
    embed_dtype: refused("Vectors are float32.", "float32"),
    endianness: refused("Vectors are little-endian.", "native", "little"),
  })
  .meta({ id: "EmbeddingRequest" });

const EmbeddingReply = z
  .object({
    id: z.string(),
    object: z.literal("list"),
    created: z.int(),
    model: z.string(),
    data: longList(
      z.object({
        object: z.literal("embedding"),
        index: z.int(),
        embedding: z.union([z.array(z.number()), z.string()]),
      }),
    ),
    usage: Usage,
  })
  .meta({ id: "EmbeddingList" });

function base64({ buffer, byteOffset, byteLength }: Float32Array): string {
  return new Uint8Array(buffer, byteOffset, byteLength).toBase64();
}

export const embedRoute = ({ models }: AppOptions): Route =>
  route({
    method: "POST",
    path: "/v1/embeddings",
    summary: "A vector for each text",
    dialect: openai,
    body: EmbeddingBody,
    answer: EmbeddingReply,
    async handle(body, { caller, track }) {
      const { model, name } = findModel(models, body.model);
      const embed = model.pooler?.embed;
      if (!embed) {
        const advice = model.pooler ? "It is a reranker: use /rerank or /score." : "Serve an embedding model.";
        throw invalid(["model"], `${quoted(name)} cannot make embeddings. ${advice}`);
      }
      const { input, dimensions } = body;
      const activates = body.use_activation ?? body.normalize;
      const options = { ...inputOptionsOf(body), activates, dimensions, framed: body.add_special_tokens };
      const { values, tokens } = await respelling(speller("input", isBatch(input)), () =>
        embed(isBatch(input) ? input : [input], options, caller),
      );
      track(name, trackedUsage(tokens));
      const entry = (vector: Float32Array, index: number) => ({
        object: "embedding" as const,
        index,
        embedding: body.encoding_format === "base64" ? base64(vector) : Array.from(vector),
      });
      const data = new LongList(() => values.values().map(entry));
      const head = { id: randomId("embd-"), object: "list" as const, created: unixSeconds(), model: name };
      return { ...head, data, usage: usageOf(tokens) };
    },
  });
