// Asks for the model's next turn, shows it, and gives the message that stands for it in later requests.

import { advice, type Endpoint, RequestFailure } from "../client/endpoint.ts";
import { at, textOf } from "../client/json.ts";
import { streamChunks } from "../client/stream.ts";
import { type Call, fold, REASONING_FIELDS, thoughtIn } from "../client/turn.ts";
import { TimedReply } from "../load/timed-reply.ts";
import type { Transcript } from "./transcript.ts";

export type Message = Readonly<Record<string, unknown>>;

/** All that stays the same from turn to turn. */
export interface Chat {
  readonly endpoint: Endpoint;
  /** The model, the tools and the other fields of every request. */
  readonly fields: object;
  /** The system prompt, if there is one. */
  readonly opening: readonly Message[];
  readonly transcript: Transcript;
  readonly showsStats: boolean;
}

export interface Reply {
  readonly end: "whole" | "cut" | "stopped" | "failed";
  readonly message: Message;
  /** Those that wait for a result. A turn that is not whole has none. */
  readonly calls: readonly Call[];
}

const CUTS: Readonly<Record<string, string>> = {
  length: "The reply was cut off at the token limit.",
  content_filter: "The reply was cut off by the server's content filter.",
  abort: "The reply was cut off by the server.",
};

function statsOf({ firstTokenMs, perTokenMs, promptTokens, outputTokens }: TimedReply): string {
  return [
    `First token in ${firstTokenMs.toFixed(0)} ms`,
    ...(perTokenMs ? [`then ${(1000 / perTokenMs).toFixed(1)} tokens a second`] : []),
    ...(promptTokens && outputTokens ? [`${promptTokens} tokens in and ${outputTokens} out`] : []),
  ].join(", ");
}

function explain({ message, status }: RequestFailure, { base }: Endpoint): string {
  const place = status === undefined || status === 404 ? ` to ${base}` : "";
  return `The request${place} failed: ${message.replace(/\.$/, "")}. ${advice(status, "")}`.trim();
}

export async function ask(chat: Chat, messages: readonly Message[], signal: AbortSignal): Promise<Reply> {
  const { endpoint, transcript } = chat;
  const timed = new TimedReply(performance.now());
  const choices: unknown[] = [];
  let failure: RequestFailure | undefined;
  try {
    const body = { ...chat.fields, messages: [...chat.opening, ...messages] };
    for await (const chunks of streamChunks({ ...endpoint, signal }, "/chat/completions", body)) {
      for (const chunk of chunks) {
        const choice = at(chunk, "choices", 0);
        choices.push(choice);
        timed.record(chunk, performance.now());
        transcript.thought(thoughtIn(at(choice, "delta")));
        transcript.answer(textOf(at(choice, "delta", "content")) || textOf(at(choice, "delta", "refusal")));
      }
    }
  } catch (error) {
    if (!(error instanceof RequestFailure)) throw error;
    failure = error;
  }
  transcript.end();

  const deltas = choices.map((choice) => at(choice, "delta"));
  const turn = fold(choices, deltas, true);
  const cut = textOf(at(CUTS, turn.finish));
  const end = failure ? (signal.aborted ? "stopped" : "failed") : cut ? "cut" : "whole";
  for (const call of turn.calls) transcript.call(call);
  if (failure && end === "failed") transcript.error(explain(failure, endpoint));
  if (end === "cut") transcript.note(cut);
  if (chat.showsStats && !failure) transcript.note(statsOf(timed));

  const calls = (end === "whole" ? turn.calls : []).map((call, at) => ({
    ...call,
    id: call.id || `call_${messages.length}_${at}`,
  }));
  // A server reads thoughts back from the field in which it writes them.
  const thoughtFields = REASONING_FIELDS.filter((field) => deltas.some((delta) => at(delta, field)));
  const message = {
    role: "assistant",
    content: turn.content,
    ...Object.fromEntries(thoughtFields.map((field) => [field, turn.reasoning])),
    ...(calls.length > 0 && { tool_calls: calls.map(({ id, ...call }) => ({ id, type: "function", function: call })) }),
  };
  return { end, message, calls };
}
