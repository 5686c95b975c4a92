// SageMaker's /invocations, which hands a request to the route that its model and its fields call for.

import * as z from "zod";
import { isObject, type JsonObject } from "../../common/json.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { modelNamed } from "../common/find-model.ts";
import { tasksOf } from "../embeddings/tasks.ts";
import { invalid, quoted } from "../http/api-error.ts";
import type { AppOptions, Route, RouteContext } from "../http/route.ts";
import { openai } from "../openai/dialect.ts";

interface Kind {
  readonly path: string;
  /** Any one of these marks a body as this kind. */
  readonly fields: readonly [string, ...string[]];
  suits(model: ServedModel): unknown;
}

const poolsFor =
  (task: string) =>
  ({ pooler }: ServedModel): boolean =>
    pooler !== undefined && tasksOf(pooler.pooling)[0] === task;

/** In vLLM's order. The first that fits is taken. */
const KINDS: readonly Kind[] = [
  { path: "/v1/chat/completions", fields: ["messages"], suits: (model) => model.generator },
  { path: "/v1/completions", fields: ["prompt", "prompt_embeds"], suits: (model) => model.generator },
  { path: "/v1/embeddings", fields: ["input", "messages"], suits: poolsFor("embed") },
  { path: "/classify", fields: ["input", "messages"], suits: poolsFor("classify") },
  { path: "/rerank", fields: ["query"], suits: (model) => model.pooler?.score },
  { path: "/score", fields: ["queries", "text_1", "data_1"], suits: (model) => model.pooler?.score },
  { path: "/pooling", fields: ["input", "messages"], suits: poolsFor("token_classify") },
];

/** Names the LoRA adapter, in place of `model`. */
const ADAPTER_HEADER = "x-amzn-sagemaker-adapter-identifier";

const isEmpty = (value: unknown): boolean => value === "" || (Array.isArray(value) && value.length === 0);

function pathFor(body: JsonObject, models: AppOptions["models"]): string {
  // A `model` of the wrong type is left for the route to refuse.
  const { model, name } = modelNamed(models, (typeof body.model === "string" && body.model) || undefined);
  const kinds = KINDS.filter(({ suits }) => suits(model));
  const sent = (kind: Kind): unknown[] => kind.fields.map((field) => body[field]).filter((value) => value != null);
  const kind = kinds.find((each) => !sent(each).every(isEmpty)) ?? kinds.find((each) => sent(each).length > 0);
  if (kind) return kind.path;
  if (kinds.length === 0) throw invalid(["model"], `${quoted(name)} takes sound. Use /v1/audio/transcriptions.`);
  const expected = kinds.map(({ fields, path }) => `${fields[0]} (as for ${path})`).join(" or ");
  throw invalid([], `Cannot tell what this request asks of ${quoted(name)}. Send ${expected}.`, "missing_field");
}

export function invocationsRoute(routes: readonly Route[], { models }: AppOptions): Route {
  const targets = new Map(KINDS.map(({ path }) => [path, routes.find((each) => each.path === path) as Route]));
  const anyOf = (schemaOf: (route: Route) => z.ZodType | undefined): z.ZodType =>
    z.union([...targets.values()].flatMap((target) => schemaOf(target) ?? []));
  return {
    method: "POST",
    path: "/invocations",
    summary: "Chat, completion, embedding, classifying, reranking or scoring, by the model and the body's fields",
    dialect: openai,
    body: anyOf(({ body }) => body),
    answer: anyOf(({ answer }) => answer),
    stream: { event: anyOf(({ stream }) => stream?.event), framing: "data" },
    async handle(body, call: RouteContext & Pick<Request, "headers">) {
      if (!isObject(body)) throw invalid([], "The body must be a JSON object.", "wrong_type");
      const adapter = call.headers.get(ADAPTER_HEADER);
      // Not a copy: the parsed object is what holds on to the exact text of its numbers.
      if (adapter) Object.assign(body, { model: adapter });
      return (targets.get(pathFor(body, models)) as Route).handle(body, call);
    },
  };
}
