// Encodes a reply's events as a Messages stream.

import * as z from "zod";
import type { Reply, ReplyEvent } from "../../engine/outputs/event.ts";
import type { ApiError } from "../http/api-error.ts";
import type { Encoder } from "../http/sse.ts";
import { anthropic, ErrorEnvelope } from "./dialect.ts";
import {
  Counts,
  countsOf,
  emptyBlock,
  type MessageStyle,
  OutputBlock,
  OutputMessage,
  outputMessage,
  Stop,
  signatureOf,
  stopOf,
} from "./reply.ts";

const BlockDelta = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text_delta"), text: z.string() }),
  z.object({ type: z.literal("thinking_delta"), thinking: z.string() }),
  z.object({ type: z.literal("signature_delta"), signature: z.string() }),
  z.object({ type: z.literal("input_json_delta"), partial_json: z.string() }),
]);

export const MessageEvent = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("message_start"), message: OutputMessage }),
    z.object({ type: z.literal("content_block_start"), index: z.int(), content_block: OutputBlock }),
    z.object({ type: z.literal("content_block_delta"), index: z.int(), delta: BlockDelta }),
    z.object({ type: z.literal("content_block_stop"), index: z.int() }),
    z.object({ type: z.literal("message_delta"), delta: Stop, usage: Counts }),
    z.object({ type: z.enum(["message_stop", "ping"]) }),
    ErrorEnvelope,
  ])
  .meta({ id: "AnthropicEvent" });
type MessageEvent = z.output<typeof MessageEvent>;

export class MessageEncoder implements Encoder<MessageEvent> {
  private index = -1;
  /** The text so far, while the open block is a thought. */
  private thought: string | undefined;

  constructor(
    private readonly reply: Reply,
    private readonly style: MessageStyle,
  ) {}

  encode(event: ReplyEvent): MessageEvent[] {
    switch (event.type) {
      case "tokens":
        return [];
      case "start":
        return [{ type: "message_start", message: outputMessage(this.style.model, [], undefined, this.reply.usage) }];
      case "open":
        this.thought = event.block.kind === "reasoning" ? "" : undefined;
        return [{ type: "content_block_start", index: ++this.index, content_block: emptyBlock(event.block) }];
      case "delta":
        if (event.kind === "text") return [this.delta({ type: "text_delta", text: event.text })];
        if (event.kind === "call") return [this.delta({ type: "input_json_delta", partial_json: event.text })];
        this.thought += event.text;
        return this.style.omitsThoughts ? [] : [this.delta({ type: "thinking_delta", thinking: event.text })];
      case "close": {
        const stop = { type: "content_block_stop", index: this.index } as const;
        if (this.thought === undefined) return [stop];
        return [this.delta({ type: "signature_delta", signature: signatureOf(this.thought, this.style) }), stop];
      }
      case "finish":
        return [{ type: "message_delta", delta: stopOf(event), usage: countsOf(this.reply.usage) }];
    }
  }

  heartbeat(): MessageEvent[] {
    return [{ type: "ping" }];
  }

  end(): MessageEvent[] {
    return [{ type: "message_stop" }];
  }

  fail(error: ApiError): MessageEvent[] {
    return [anthropic.error(error)];
  }

  private delta(delta: z.output<typeof BlockDelta>): MessageEvent {
    return { type: "content_block_delta", index: this.index, delta };
  }
}
