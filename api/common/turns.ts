// Merges a run of assistant items into one message.

import type { Message } from "../../engine/chat/request.ts";
import { joinParts } from "./content.ts";

type AssistantTurn = Extract<Message, { role: "assistant" }>;

export const assistant = (parts: Partial<AssistantTurn>): AssistantTurn => ({
  role: "assistant",
  text: "",
  calls: [],
  ...parts,
});

function merged(turns: readonly AssistantTurn[]): AssistantTurn {
  return assistant({
    text: joinParts(turns.map((turn) => turn.text)),
    reasoning: joinParts(turns.map((turn) => turn.reasoning ?? "")) || undefined,
    calls: turns.flatMap((turn) => turn.calls),
  });
}

/** For dialects that spell one assistant turn as a run of items: its thought, its text and each call. */
export function mergeAssistantRuns(messages: readonly Message[]): Message[] {
  const runs: (Message | AssistantTurn[])[] = [];
  for (const message of messages) {
    const last = runs.at(-1);
    if (message.role !== "assistant") runs.push(message);
    else if (Array.isArray(last)) last.push(message);
    else runs.push([message]);
  }
  return runs.map((run) => (Array.isArray(run) ? merged(run) : run));
}
