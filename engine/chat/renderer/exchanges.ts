// Pairs tool results with the calls that they answer.

import type { Family } from "../family.ts";
import type { Message } from "../request.ts";
import type { TemplateMessage } from "./turns.ts";

/** A message, and if it has calls, the results that follow it. */
export interface CallGroup {
  readonly turn: TemplateMessage;
  /** `answers` is the index of a result's call. */
  readonly results: (TemplateMessage & { readonly answers?: number })[];
}

/**
 * Pairs results with their calls, under ids of the family's form. Results are put in the calls' order, because most
 * templates show nothing else that links them.
 */
export function callGroupsOf(messages: readonly Message[], family: Family): CallGroup[] {
  const groups: CallGroup[] = [];
  for (const message of messages) {
    const last = groups.at(-1);
    if (message.role === "tool" && last?.turn.calls?.length) last.results.push(message);
    else groups.push({ turn: message, results: [] });
  }
  let count = 0;
  const idFor = (id = "", name = ""): string => family.callId?.(id, name, count++) ?? id;
  return groups.map(({ turn, results }) => {
    if (turn.role === "tool") return { turn: { ...turn, callId: idFor(turn.callId, turn.name) }, results };
    if (!turn.calls?.length) return { turn, results };
    const calls = turn.calls.map((call) => ({ ...call, id: idFor(call.id, call.name) }));
    const places = new Map<string | undefined, number>(turn.calls.map(({ id }, index) => [id, index]));
    // Some clients give every call the same id, or none. Then the order that they sent is all there is to go by.
    const isLinked = places.size === calls.length && results.every(({ callId }) => places.has(callId));
    const linked = results.map((result, index) => {
      const answers = (isLinked ? places.get(result.callId) : undefined) ?? Math.min(index, calls.length - 1);
      return { ...result, callId: calls[answers]?.id, answers };
    });
    return { turn: { ...turn, calls }, results: linked.sort((a, b) => a.answers - b.answers) };
  });
}
