// POST /v2/embed.

import * as z from "zod";
import type { Refusal } from "../../engine/refusal.ts";
import type { Prefixes } from "../../models/metadata/pooling.ts";
import { cohere } from "../cohere/dialect.ts";
import { list, optional, refused } from "../common/fields.ts";
import { findModel } from "../common/find-model.ts";
import { priorityField } from "../common/priority.ts";
import { invalid, type Path, quoted, respelling } from "../http/api-error.ts";
import { LongList, longList } from "../http/json-response.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { randomId } from "../http/stamps.ts";
import { EMBEDDING_TYPES, ENCODERS } from "./embedding-types.ts";
import { MOST_INPUTS, trackedUsage } from "./fields.ts";
import { cannot } from "./tasks.ts";

const TextPart = z.object({ type: z.literal("text", "Only text can be embedded."), text: z.string() });

const EmbedBody = z
  .object({
    model: optional(z.string()),
    texts: optional(list(z.string(), MOST_INPUTS)),
    inputs: optional(list(z.object({ content: list(TextPart, MOST_INPUTS, 1) }), MOST_INPUTS)),
    images: refused("Only text can be embedded.", []),
    input_type: optional(z.string()).meta({
      description: "One of Cohere's, or the name of one of the model's prompts.",
    }),
    embedding_types: optional(list(z.enum(EMBEDDING_TYPES), 16)),
    output_dimension: optional(z.int().min(1)),
    truncate: optional(z.enum(["NONE", "START", "END"])),
    max_tokens: optional(z.int().min(1)),
    priority: priorityField,
  })
  .meta({ id: "CohereEmbedRequest" });

const Tokens = z.object({ input_tokens: z.int() });
const EmbedReply = z
  .object({
    id: z.string(),
    response_type: z.literal("embeddings_by_type"),
    embeddings: z.partialRecord(z.enum(EMBEDDING_TYPES), longList(z.union([z.array(z.number()), z.string()]))),
    texts: z.array(z.string()),
    meta: z.object({ api_version: z.object({ version: z.literal("2") }), billed_units: Tokens, tokens: Tokens }),
  })
  .meta({ id: "CohereEmbeddings" });

/** Cohere's input types, and what sentence-transformers' checkpoints call the prompt for each. */
const PROMPT_NAMES = new Map([
  ["search_query", ["query"]],
  ["search_document", ["document", "passage", "corpus"]],
  ["classification", ["Classification"]],
  ["clustering", ["Clustering"]],
]);

/** Cohere's SDK insists on an input type, so its own four are taken even by a model that has no prompt for them. */
function prefixOf(prefixes: Prefixes | undefined, type: string | undefined): string | undefined {
  const named = new Map(Object.entries(prefixes?.named ?? {}));
  if (type !== undefined && !named.has(type) && !PROMPT_NAMES.has(type)) {
    const known = [...new Set([...PROMPT_NAMES.keys(), ...named.keys()])].join(", ");
    throw invalid(["input_type"], `This model has no prompt for ${quoted(type)}. Send one of ${known}.`);
  }
  const names = type === undefined ? [] : [type, ...(PROMPT_NAMES.get(type) ?? [])];
  // sentence-transformers saves an empty `document` prompt beside a checkpoint's own `passage`.
  const found = names.filter((name) => named.has(name)).map((name) => named.get(name));
  return found.length > 0 ? found.find(Boolean) : named.get(prefixes?.usual ?? "");
}

function textsOf({ texts = [], inputs = [] }: z.output<typeof EmbedBody>): [field: string, texts: string[]] {
  if (texts.length > 0 === inputs.length > 0)
    throw invalid(["texts"], "Send either texts or inputs, with at least one item.");
  if (texts.length > 0) return ["texts", texts];
  return ["inputs", inputs.map(({ content }) => content.map(({ text }) => text).join("\n"))];
}

export const cohereEmbedRoute = ({ models }: AppOptions): Route =>
  route({
    method: "POST",
    path: "/v2/embed",
    summary: "A vector for each text (Cohere)",
    dialect: cohere,
    body: EmbedBody,
    answer: EmbedReply,
    async handle(body, { caller, track }) {
      const { model, name } = findModel(models, body.model, caller);
      const { pooler } = model;
      const embed = pooler?.embed;
      if (!pooler || !embed) throw cannot({ model, name }, "make embeddings", "an embedding model");
      const [field, texts] = textsOf(body);
      const { output_dimension: dimensions = pooler.pooling.width, max_tokens: most = model.contextLength } = body;
      const types = body.embedding_types?.length ? body.embedding_types : (["float"] as const);
      if (dimensions % 8 !== 0 && types.some((type) => type.endsWith("binary"))) {
        throw invalid(["output_dimension"], `Binary embeddings need a multiple of 8, and this is ${dimensions}.`);
      }
      const options = {
        dimensions,
        prefix: prefixOf(pooler.pooling.prefixes, body.input_type),
        truncateTo: Math.min(most, model.contextLength),
        truncationSide: body.truncate === "START" ? ("left" as const) : ("right" as const),
        refusesLong: body.truncate === "NONE",
      };
      const spell = ([option, ...rest]: Refusal["field"]): Path =>
        option === "inputs" ? [field, ...rest] : [option === "dimensions" ? "output_dimension" : "max_tokens"];
      const { values, tokens } = await respelling(spell, () => embed(texts, options, caller));
      track(name, trackedUsage(tokens));
      const embeddings = types.map((type) => [type, new LongList(() => values.values().map(ENCODERS[type]))]);
      const used = { input_tokens: tokens };
      return {
        id: randomId("embd-"),
        response_type: "embeddings_by_type" as const,
        embeddings: Object.fromEntries(embeddings),
        texts,
        meta: { api_version: { version: "2" as const }, billed_units: used, tokens: used },
      };
    },
  });
