// POST /pooling.

import * as z from "zod";
import { optional } from "../common/fields.ts";
import { findModel } from "../common/find-model.ts";
import { invalid, quoted } from "../http/api-error.ts";
import { LongList, longList } from "../http/json-response.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { openai } from "../openai/dialect.ts";
import { base64, ListHead, listHead, Usage, usageOf, VectorFields, vectorOptionsOf } from "./fields.ts";
import { cannot, poolTexts, TASKS, tasksOf } from "./tasks.ts";

const PoolingBody = z
  .object({
    ...VectorFields.shape,
    task: optional(z.enum(TASKS)).meta({ description: "Default: what the model was trained for." }),
  })
  .meta({ id: "PoolingRequest" });

const Row = z.array(z.number());
const PoolingReply = z
  .object({
    ...ListHead.shape,
    data: longList(
      z.object({ object: z.literal("pooling"), index: z.int(), data: z.union([Row, longList(Row), z.string()]) }),
    ),
    usage: Usage,
  })
  .meta({ id: "PoolingList" });

function* rowsOf(values: Float32Array, width: number): Generator<number[]> {
  for (let start = 0; start < values.length; start += width) yield Array.from(values.subarray(start, start + width));
}

export const poolingRoute = ({ models }: AppOptions): Route =>
  route({
    method: "POST",
    path: "/pooling",
    summary: "A model's output for each text, or for each of its tokens (vLLM)",
    dialect: openai,
    body: PoolingBody,
    answer: PoolingReply,
    async handle(body, call) {
      const { model, name } = findModel(models, body.model, call.caller);
      const { pooler } = model;
      const pool = pooler?.embed ?? pooler?.classify;
      if (!pooler || !pool) throw cannot({ model, name }, "pool texts", "an embedding model or a classifier");
      const { classes, width: fullWidth } = pooler.pooling;
      const tasks = tasksOf(pooler.pooling);
      const task = body.task ?? tasks[0];
      if (!tasks.includes(task))
        throw invalid(["task"], `${quoted(name)} cannot do ${task}. Send ${tasks.join(" or ")}.`);
      if (classes && body.dimensions) throw invalid(["dimensions"], "Only embeddings can be shortened. Leave it out.");
      const perToken = task.startsWith("token_");
      const { values, tokens } = await poolTexts(pool, name, body, { ...vectorOptionsOf(body), perToken }, call);
      const encode = (result: Float32Array) => {
        if (body.encoding_format === "base64") return base64(result);
        return perToken ? new LongList(() => rowsOf(result, body.dimensions ?? fullWidth)) : Array.from(result);
      };
      const entry = (result: Float32Array, index: number) => ({
        object: "pooling" as const,
        index,
        data: encode(result),
      });
      return {
        ...listHead("pool-", body, name),
        data: new LongList(() => values.values().map(entry)),
        usage: usageOf(tokens),
      };
    },
  });
