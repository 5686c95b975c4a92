// POST /classify.

import * as z from "zod";
import { findModel } from "../common/find-model.ts";
import { LongList, longList } from "../http/json-response.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { openai } from "../openai/dialect.ts";
import { inputOptionsOf, ListHead, listHead, TextFields, Usage, usageOf } from "./fields.ts";
import { cannot, poolTexts } from "./tasks.ts";

const ClassifyBody = z.object(TextFields.shape).meta({ id: "ClassifyRequest" });

const ClassifyReply = z
  .object({
    ...ListHead.shape,
    data: longList(z.object({ index: z.int(), label: z.string(), probs: z.array(z.number()), num_classes: z.int() })),
    usage: Usage,
  })
  .meta({ id: "ClassificationList" });

export const classifyRoute = ({ models }: AppOptions): Route =>
  route({
    method: "POST",
    path: "/classify",
    summary: "The probability of each label, for each text (vLLM)",
    dialect: openai,
    body: ClassifyBody,
    answer: ClassifyReply,
    async handle(body, call) {
      const { model, name } = findModel(models, body.model, call.caller);
      const [classify, classes] = [model.pooler?.classify, model.pooler?.pooling.classes];
      if (!classify || !classes || classes.perToken) throw cannot({ model, name }, "classify texts", "a classifier");
      const { values, tokens } = await poolTexts(classify, name, body, inputOptionsOf(body), call);
      const entry = (probs: Float32Array, index: number) => ({
        index,
        label: classes.labels[probs.indexOf(probs.reduce((a, b) => Math.max(a, b)))] ?? "",
        probs: Array.from(probs),
        num_classes: probs.length,
      });
      return {
        ...listHead("classify-", body, name),
        data: new LongList(() => values.values().map(entry)),
        usage: usageOf(tokens),
      };
    },
  });
