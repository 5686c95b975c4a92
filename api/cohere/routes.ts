// POST /v2/chat, which is /cohere/v2/chat in vLLM.

import { type FoldedChoice, fold } from "../../engine/outputs/fold.ts";
import { findGenerator } from "../common/find-model.ts";
import { respelling } from "../http/api-error.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { cohere } from "./dialect.ts";
import { CohereReply, cohereReply } from "./reply.ts";
import { CohereBody, chatRequestOf, generationOf, spellField } from "./request.ts";
import { CohereEncoder, CohereEvent } from "./stream.ts";

const chatRoute = ({ models }: AppOptions, path: string): Route =>
  route({
    method: "POST",
    path,
    summary: "Continue a conversation (Cohere)",
    dialect: cohere,
    body: CohereBody,
    answer: CohereReply,
    stream: { event: CohereEvent, framing: "named" },
    async handle(body, { caller, track }) {
      const { model, generator, name } = findGenerator(models, body.model, caller);
      const request = chatRequestOf(body, model);
      const reply = await respelling(spellField, () => generator.chat(request, generationOf(body), caller));
      track(name, reply);
      if (body.stream) return new Streamed(reply, new CohereEncoder(reply));
      const [choice] = (await fold(reply)) as [FoldedChoice];
      return cohereReply(choice, reply.usage);
    },
  });

export const cohereRoutes = (app: AppOptions): Route[] =>
  ["/v2/chat", "/cohere/v2/chat"].map((path) => chatRoute(app, path));
