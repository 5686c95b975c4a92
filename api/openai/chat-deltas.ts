// Encodes a reply's events as the deltas of a chat stream.

import type { ReplyEvent } from "../../engine/outputs/event.ts";
import { toolCall } from "../common/function-tool.ts";
import { type ChatStyle, type ChunkChoice, FINISH_REASONS, logprobsOf, reasoningOf } from "./chat-reply.ts";
import type { ChoiceEncoder } from "./chunks.ts";

function entry(index: number, delta: ChunkChoice["delta"], logprobs: ChunkChoice["logprobs"] = null): ChunkChoice {
  return { index, delta, logprobs, finish_reason: null };
}

export class ChatDeltas implements ChoiceEncoder<ChunkChoice> {
  /** For each choice that has had its role, the index of its latest call. */
  private readonly latestCall = new Map<number, number>();

  constructor(private readonly style: ChatStyle) {}

  encode(event: ReplyEvent): ChunkChoice | undefined {
    const { choice } = event;
    switch (event.type) {
      case "start":
        return this.role(choice);
      case "open": {
        if (event.block.kind !== "call") return undefined;
        const index = this.callIndex(choice) + 1;
        this.latestCall.set(choice, index);
        return entry(choice, { tool_calls: [{ index, ...toolCall(event.block.name, "") }] });
      }
      case "delta": {
        const { kind, text, tokens } = event;
        if (kind === "text") return entry(choice, { content: text }, tokens && logprobsOf(tokens, this.style));
        if (kind === "call") {
          return entry(choice, { tool_calls: [{ index: this.callIndex(choice), function: { arguments: text } }] });
        }
        const delta = reasoningOf(text, this.style);
        return delta && entry(choice, delta);
      }
      case "tokens":
      case "close":
        return undefined;
      case "finish":
        return { ...entry(choice, {}), finish_reason: FINISH_REASONS[event.reason], stop_reason: event.stop };
    }
  }

  /** The role must come first, even when the first chunk is a heartbeat sent from the queue. */
  idle(choice: number): ChunkChoice {
    return this.role(choice) ?? entry(choice, {});
  }

  private role(choice: number): ChunkChoice | undefined {
    if (this.latestCall.has(choice)) return undefined;
    this.latestCall.set(choice, -1);
    return entry(choice, { role: "assistant" });
  }

  private callIndex(choice: number): number {
    return this.latestCall.get(choice) ?? -1;
  }
}
