// POST /rerank, /v1/rerank and /v2/rerank.

import * as z from "zod";
import { list, optional, refused } from "../common/fields.ts";
import { replyId } from "../common/request-id.ts";
import { type AppOptions, type Dialect, type Route, route } from "../http/route.ts";
import { MOST_INPUTS, Usage, usageOf } from "./fields.ts";
import { ScoringFields, score } from "./scoring.ts";

const Document = z.object({ text: z.string() });

const RerankBody = z
  .object({
    ...ScoringFields.shape,
    query: z.string(),
    documents: z.union([z.string(), list(z.union([z.string(), Document]), MOST_INPUTS, 1)]),
    top_n: optional(z.int().min(0)).meta({ description: "How many results to give. Unset or 0, all of them." }),
    return_documents: optional(z.boolean()),
    rank_fields: refused("Put what should be ranked in each document's text.", ["text"]),
    max_chunks_per_doc: refused("Split long documents yourself, or set max_tokens_per_doc.", 1),
  })
  .meta({ id: "RerankRequest" });

const RerankReply = z
  .object({
    id: z.string(),
    model: z.string(),
    results: z.array(z.object({ index: z.int(), relevance_score: z.number(), document: Document.optional() })),
    usage: Usage,
    meta: z.object({ tokens: z.object({ input_tokens: z.int() }) }).meta({ description: "Usage, as Cohere gives it." }),
  })
  .meta({ id: "RerankResults" });

/** One reply serves the clients of vLLM, Jina and Cohere alike. */
export const rerankRoute = ({ models }: AppOptions, path: string, dialect: Dialect): Route =>
  route({
    method: "POST",
    path,
    summary: "Order documents by their relevance to a query (vLLM, Cohere)",
    dialect,
    body: RerankBody,
    answer: RerankReply,
    async handle(body, call) {
      const { query, documents } = body;
      const texts = [documents].flat().map((document) => (typeof document === "string" ? document : document.text));
      const pairs = texts.map((document) => ({ query, document }));
      const field = ["documents", Array.isArray(documents)] as const;
      const { name, values, tokens } = await score(models, { body, pairs, field }, call);
      const results = texts
        .map((text, index) => ({
          index,
          relevance_score: values[index] as number,
          document: body.return_documents === false ? undefined : { text },
        }))
        .sort((a, b) => b.relevance_score - a.relevance_score)
        .slice(0, body.top_n || undefined);
      const meta = { tokens: { input_tokens: tokens } };
      return { id: replyId("rerank-", body), model: name, results, usage: usageOf(tokens), meta };
    },
  });
