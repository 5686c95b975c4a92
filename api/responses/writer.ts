// Encodes a reply's events as a Responses stream, and builds the body from the same events.

import type { Reply, ReplyEvent } from "../../engine/outputs/event.ts";
import type { ApiError } from "../http/api-error.ts";
import type { Encoder } from "../http/sse.ts";
import { randomId, unixSeconds } from "../http/stamps.ts";
import { type ItemStyle, type OpenItem, openItem } from "./items.ts";
import type { ResponsesBody } from "./request.ts";
import type { ResponseEvent, ResponseObject, UnnumberedEvent } from "./shapes.ts";
import { shownTools } from "./tools.ts";

export function newResponse(body: ResponsesBody, model: string): ResponseObject {
  const effort = body.reasoning?.effort;
  return {
    // Whoever knows a stored response's id can read it, so that one is never the client's to choose.
    id: (body.store === false && body.request_id) || randomId("resp_"),
    object: "response",
    created_at: unixSeconds(),
    model,
    status: "in_progress",
    error: null,
    incomplete_details: null,
    output: [],
    instructions: body.instructions ?? null,
    previous_response_id: body.previous_response_id,
    tools: shownTools(body.tools ?? []),
    tool_choice: body.tool_choice ?? "auto",
    parallel_tool_calls: body.parallel_tool_calls ?? true,
    text: { format: body.text?.format ?? { type: "text" } },
    reasoning: effort && { effort },
    max_output_tokens: body.max_output_tokens,
    temperature: body.temperature ?? null,
    top_p: body.top_p ?? null,
    metadata: body.metadata ?? null,
    store: body.store ?? true,
  };
}

/** Fills in a response as its reply's events arrive. The body is that response, and the stream is what it returns. */
export class ResponseWriter implements Encoder<ResponseEvent> {
  readonly keepsReply = true;
  private sent = 0;
  private open: OpenItem | undefined;

  constructor(
    private readonly response: ResponseObject,
    private readonly reply: Reply,
    private readonly style: ItemStyle,
    /** Runs before the last event goes out, since a client may refer to the response as soon as it sees that. */
    private readonly onFinish: () => void,
  ) {}

  encode(event: ReplyEvent): ResponseEvent[] {
    return this.numbered(this.eventsOf(event));
  }

  heartbeat(): ResponseEvent[] {
    const running = this.sent > 0 && this.response.status === "in_progress";
    return this.numbered(running ? [{ type: "response.in_progress", response: this.response }] : []);
  }

  end(): ResponseEvent[] {
    return [];
  }

  fail({ message }: ApiError): ResponseEvent[] {
    const error = { code: "server_error", message } as const;
    if (this.open) this.open.item.status = "incomplete";
    return this.numbered([
      { type: "error", ...error, param: null },
      { type: "response.failed", response: { ...this.response, status: "failed", error } },
    ]);
  }

  private numbered(events: UnnumberedEvent[]): ResponseEvent[] {
    const { response } = this;
    if (this.sent === 0)
      events.unshift({ type: "response.created", response }, { type: "response.in_progress", response });
    return events.map((event) => ({ ...event, sequence_number: this.sent++ }));
  }

  private eventsOf(event: ReplyEvent): UnnumberedEvent[] {
    const { output } = this.response;
    const { open } = this;
    switch (event.type) {
      case "tokens":
      case "start":
        return [];
      case "open": {
        if (event.block.kind === "reasoning" && this.style.omitsThoughts) return [];
        const output_index = output.length;
        this.open = openItem(event.block, output_index, this.style);
        output.push(this.open.item);
        return [
          { type: "response.output_item.added", output_index, item: structuredClone(this.open.item) },
          ...this.open.begin(),
        ];
      }
      case "delta":
        return open?.append(event) ?? [];
      case "close":
        if (!open) return [];
        this.open = undefined;
        open.item.status = event.cut ? "incomplete" : "completed";
        return [...open.end(), { type: "response.output_item.done", output_index: output.length - 1, item: open.item }];
      case "finish":
        return [this.finish(event.reason === "length")];
    }
  }

  private finish(cut: boolean): UnnumberedEvent {
    const { response } = this;
    const { promptTokens, cachedTokens, outputTokens, reasoningTokens } = this.reply.usage;
    response.status = cut ? "incomplete" : "completed";
    if (cut) response.incomplete_details = { reason: "max_output_tokens" };
    else response.completed_at = unixSeconds();
    response.usage = {
      input_tokens: promptTokens,
      input_tokens_details: { cached_tokens: cachedTokens, cache_write_tokens: 0 },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: reasoningTokens },
      total_tokens: promptTokens + outputTokens,
    };
    this.onFinish();
    return { type: `response.${response.status}`, response };
  }
}
