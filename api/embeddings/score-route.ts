// POST /score and /v1/score.

import * as z from "zod";
import { list } from "../common/fields.ts";
import { invalid } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { openai } from "../openai/dialect.ts";
import { ListHead, listHead, MOST_INPUTS, Usage, usageOf } from "./fields.ts";
import { type Scoring, ScoringFields, score } from "./scoring.ts";

const Texts = z.union([z.string(), list(z.string(), MOST_INPUTS, 1)]).nullish();

/** vLLM has renamed the two sides several times, and takes every name. */
const QUERIES = ["queries", "text_1", "data_1"] as const;
const DOCUMENTS = ["documents", "items", "text_2", "data_2"] as const;

const ScoreBody = z
  .object({
    ...ScoringFields.shape,
    ...{ queries: Texts, text_1: Texts, data_1: Texts },
    ...{ documents: Texts, items: Texts, text_2: Texts, data_2: Texts },
  })
  .meta({ id: "ScoreRequest", description: `Send one of ${QUERIES.join(", ")}, and one of ${DOCUMENTS.join(", ")}.` });
type ScoreBody = z.output<typeof ScoreBody>;

const ScoreReply = z
  .object({
    ...ListHead.shape,
    data: z.array(z.object({ object: z.literal("score"), index: z.int(), score: z.number() })),
    usage: Usage,
  })
  .meta({ id: "ScoreList" });

function side(body: ScoreBody, names: typeof QUERIES | typeof DOCUMENTS): [name: string, texts: string | string[]] {
  const [name, other] = names.filter((candidate) => (body[candidate] ?? undefined) !== undefined);
  if (name === undefined || other) throw invalid([other ?? names[0]], `Send exactly one of ${names.join(", ")}.`);
  return [name, body[name] ?? []];
}

function scoringOf(body: ScoreBody): Scoring {
  const [[queryField, firsts], [field, seconds]] = [side(body, QUERIES), side(body, DOCUMENTS)];
  const [queries, documents] = [[firsts].flat(), [seconds].flat()];
  if (queries.length > 1 && queries.length !== documents.length) {
    const counts = `Got ${queries.length} for ${documents.length}.`;
    throw invalid([queryField], `Send one query for all of the documents, or one for each. ${counts}`);
  }
  const pairs = documents.map((document, index) => ({ query: queries[index] ?? queries[0] ?? "", document }));
  return { body, pairs, field: [field, Array.isArray(seconds)] };
}

export const scoreRoute = ({ models }: AppOptions, path: string): Route =>
  route({
    method: "POST",
    path,
    summary: "A score for each pair of texts (vLLM)",
    dialect: openai,
    body: ScoreBody,
    answer: ScoreReply,
    async handle(body, call) {
      const { name, values, tokens } = await score(models, scoringOf(body), call);
      const data = values.map((value, index) => ({ object: "score" as const, index, score: value }));
      return { ...listHead("score-", body, name), data, usage: usageOf(tokens) };
    },
  });
