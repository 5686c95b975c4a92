// The stream chunks that chat and completions share.

import * as z from "zod";
import type { Reply, ReplyEvent } from "../../engine/outputs/event.ts";
import { replyId } from "../common/request-id.ts";
import type { AppOptions } from "../http/route.ts";
import type { Encoder } from "../http/sse.ts";
import { unixSeconds } from "../http/stamps.ts";
import { type ErrorEnvelope, openai } from "./dialect.ts";
import type { GenerationFields } from "./generation-fields.ts";
import { type Usage, usageOf } from "./usage.ts";

/** What every body and chunk of one reply starts with. */
export interface Head<Kind extends string> {
  readonly id: string;
  readonly object: Kind;
  readonly created: number;
  readonly model: string;
}

export function headFields<Kind extends string>(kind: Kind): { [Key in keyof Head<Kind>]: z.ZodType<Head<Kind>[Key]> } {
  return { id: z.string(), object: z.literal(kind), created: z.int(), model: z.string() };
}

export function newHead<Kind extends string>(
  prefix: string,
  object: Kind,
  model: string,
  body: GenerationFields,
): Head<Kind> {
  return { id: replyId(prefix, body), object, created: unixSeconds(), model };
}

export const StopReason = z
  .union([z.string(), z.int()])
  .meta({ description: "The request's stop string or stop token that ended the choice." })
  .optional();

/** Spells events as the `choices` entries of chunks. */
export interface ChoiceEncoder<Choice> {
  encode(event: ReplyEvent): Choice | undefined;
  /** An entry that adds nothing to a choice that is still running. */
  idle(index: number): Choice;
}

interface ChunkOptions<Kind extends string> {
  readonly head: Head<Kind>;
  readonly reply: Reply;
  readonly body: GenerationFields;
  readonly app: AppOptions;
}

type Chunk<Kind extends string, Choice> = Head<Kind> & { choices: Choice[]; usage?: Usage };

/** Whether it has something for `withTokens` to send, which no other chunk will carry in time. */
const needsChunk = (event: ReplyEvent): boolean =>
  event.type === "tokens" ? event.silent : event.type === "start" && event.promptScores !== undefined;

/** The part of streaming that chat and completions share: one choice a chunk, usage, heartbeats and failures. */
export function chunkEncoder<Kind extends string, Choice>(
  choices: ChoiceEncoder<Choice>,
  { head, reply, body, app }: ChunkOptions<Kind>,
): Encoder<Chunk<Kind, Choice> | ErrorEnvelope> {
  const { id, object, created, model } = head;
  const { include_usage: finalUsage, continuous_usage_stats: runningUsage } = app.forcesUsage
    ? { include_usage: true, continuous_usage_stats: true }
    : (body.stream_options ?? {});
  const running = new Set(Array(reply.choices).keys());
  const chunk = (choice: Choice): Chunk<Kind, Choice> => {
    const usage = finalUsage && runningUsage ? usageOf(reply.usage, app) : undefined;
    return { id, object, created, model, choices: [choice], usage };
  };
  return {
    encode(event) {
      if (event.type === "finish") running.delete(event.choice);
      const choice = choices.encode(event) ?? (needsChunk(event) ? choices.idle(event.choice) : undefined);
      return choice ? [chunk(choice)] : [];
    },
    heartbeat: () => [...running].slice(0, 1).map((index) => chunk(choices.idle(index))),
    end: () => (finalUsage ? [{ ...head, choices: [], usage: usageOf(reply.usage, app) }] : []),
    fail: (error) => [openai.error(error)],
  };
}
