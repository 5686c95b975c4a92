// Encodes a reply's events as a Cohere stream.

import * as z from "zod";
import type { Reply, ReplyEvent } from "../../engine/outputs/event.ts";
import { ToolCall, toolCall } from "../common/function-tool.ts";
import type { ApiError } from "../http/api-error.ts";
import type { Encoder } from "../http/sse.ts";
import { ContentItem, contentItem, Outcome, outcomeOf, usageOf } from "./reply.ts";

const delta = <Shape extends z.ZodRawShape>(message: Shape): z.ZodObject<{ message: z.ZodObject<Shape> }> =>
  z.object({ message: z.object(message) });
const index = z.int();

export const CohereEvent = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("message-start"), id: z.string(), delta: delta({ role: z.literal("assistant") }) }),
    z.object({ type: z.literal("content-start"), index, delta: delta({ content: ContentItem }) }),
    z.object({
      type: z.literal("content-delta"),
      index,
      delta: delta({ content: z.union([z.object({ text: z.string() }), z.object({ thinking: z.string() })]) }),
    }),
    z.object({ type: z.literal("tool-plan-delta"), delta: delta({ tool_plan: z.literal("") }) }),
    z.object({ type: z.literal("tool-call-start"), index, delta: delta({ tool_calls: ToolCall }) }),
    z.object({
      type: z.literal("tool-call-delta"),
      index,
      delta: delta({ tool_calls: z.object({ function: z.object({ arguments: z.string() }) }) }),
    }),
    z.object({ type: z.enum(["content-end", "tool-call-end"]), index }),
    z.object({ type: z.literal("message-end"), delta: Outcome.extend({ error: z.string().optional() }) }),
  ])
  .meta({ id: "CohereEvent" });
type CohereEvent = z.output<typeof CohereEvent>;

/** Content items and calls are numbered apart, each by its place in the body's own list. */
export class CohereEncoder implements Encoder<CohereEvent> {
  private started = false;
  private inCall = false;
  private contentIndex = -1;
  private callIndex = -1;

  constructor(private readonly reply: Reply) {}

  encode(event: ReplyEvent): CohereEvent[] {
    if (event.type === "tokens") return [];
    return event.type === "start" ? this.start() : [this.eventOf(event)];
  }

  /** This dialect has no ping. An empty piece of plan is valid at any point, and adds nothing. */
  heartbeat(): CohereEvent[] {
    return this.started ? [{ type: "tool-plan-delta", delta: { message: { tool_plan: "" } } }] : this.start();
  }

  end(): CohereEvent[] {
    return [];
  }

  fail({ message }: ApiError): CohereEvent[] {
    const usage = usageOf(this.reply.usage);
    return [...this.start(), { type: "message-end", delta: { finish_reason: "ERROR", error: message, usage } }];
  }

  private start(): CohereEvent[] {
    if (this.started) return [];
    this.started = true;
    return [{ type: "message-start", id: crypto.randomUUID(), delta: { message: { role: "assistant" } } }];
  }

  private eventOf(event: Exclude<ReplyEvent, { type: "start" | "tokens" }>): CohereEvent {
    switch (event.type) {
      case "open": {
        const { block } = event;
        this.inCall = block.kind === "call";
        return block.kind === "call"
          ? {
              type: "tool-call-start",
              index: ++this.callIndex,
              delta: { message: { tool_calls: toolCall(block.name, "") } },
            }
          : {
              type: "content-start",
              index: ++this.contentIndex,
              delta: { message: { content: contentItem(block.kind, "") } },
            };
      }
      case "delta": {
        const { kind, text } = event;
        if (kind === "call") {
          const message = { tool_calls: { function: { arguments: text } } };
          return { type: "tool-call-delta", index: this.callIndex, delta: { message } };
        }
        const content = kind === "text" ? { text } : { thinking: text };
        return { type: "content-delta", index: this.contentIndex, delta: { message: { content } } };
      }
      case "close":
        return this.inCall
          ? { type: "tool-call-end", index: this.callIndex }
          : { type: "content-end", index: this.contentIndex };
      case "finish":
        return { type: "message-end", delta: outcomeOf(event, this.reply.usage) };
    }
  }
}
