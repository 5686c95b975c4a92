// POST /v1/embeddings.

import * as z from "zod";
import { findModel } from "../common/find-model.ts";
import { LongList, longList } from "../http/json-response.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { openai } from "../openai/dialect.ts";
import { base64, ListHead, listHead, Usage, usageOf, VectorFields, vectorOptionsOf } from "./fields.ts";
import { cannot, poolTexts } from "./tasks.ts";

const EmbeddingBody = z.object(VectorFields.shape).meta({ id: "EmbeddingRequest" });

const EmbeddingReply = z
  .object({
    ...ListHead.shape,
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

export const embedRoute = ({ models }: AppOptions): Route =>
  route({
    method: "POST",
    path: "/v1/embeddings",
    summary: "A vector for each text",
    dialect: openai,
    body: EmbeddingBody,
    answer: EmbeddingReply,
    async handle(body, call) {
      const { model, name } = findModel(models, body.model, call.caller);
      const embed = model.pooler?.embed;
      if (!embed) throw cannot({ model, name }, "make embeddings", "an embedding model");
      const { values, tokens } = await poolTexts(embed, name, body, vectorOptionsOf(body), call);
      const entry = (vector: Float32Array, index: number) => ({
        object: "embedding" as const,
        index,
        embedding: body.encoding_format === "base64" ? base64(vector) : Array.from(vector),
      });
      const data = new LongList(() => values.values().map(entry));
      return { ...listHead("embd-", body, name), data, usage: usageOf(tokens) };
    },
  });
