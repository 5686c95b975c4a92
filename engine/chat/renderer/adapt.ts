// Reshapes a conversation to suit what its template can render.

import type { Family } from "../family.ts";
import { concat, join, plain, type Text } from "../jinja/text.ts";
import type { Message, Tool } from "../request.ts";
import type { TemplateAbilities } from "./abilities.ts";
import { type CallGroup, callGroupsOf } from "./exchanges.ts";
import type { TemplateMessage } from "./turns.ts";
import { describeTools, writeCalls, writeResult } from "./written-tools.ts";

/**
 * Reshapes a conversation into one that the template can take, without losing text. Each step looks only at a
 * message and its neighbours, so that earlier turns render the same as the conversation grows.
 */
export function adapt(
  messages: readonly Message[],
  tools: readonly Tool[],
  family: Family,
  can: TemplateAbilities,
  passages?: string,
): TemplateMessage[] {
  let turns = callGroupsOf(messages, family).flatMap((group) => adaptCallGroup(group, family, can));
  turns = placeInstructions(turns, can);
  if (tools.length > 0 && !can.toolsVariable) turns = addInstructions(turns, describeTools(family.calls, tools));
  if (passages !== undefined) turns = addInstructions(turns, passages);
  if (!can.system && turns[0] && isInstruction(turns[0])) turns[0] = { ...turns[0], role: "user" };
  const opening = turns.findIndex((turn) => !isInstruction(turn));
  if (tools.length > 0 && !can.assistantFirst && turns[opening]?.role === "assistant") {
    turns.splice(opening, 0, { role: "user", text: "" });
  }
  return can.twoUsers && can.system ? turns : merge(turns, ({ role, customRole }) => role === "user" && !customRole);
}

const isInstruction = ({ role }: TemplateMessage): boolean => role === "system" || role === "developer";
const paragraphs = (...texts: Text[]): Text => join(texts.filter(plain), "\n\n");

/** Results as one message of the user's. */
function asUser(results: readonly TemplateMessage[]): TemplateMessage[] {
  const texts = results.map(({ text }) => writeResult(text));
  return texts.length > 0 ? [{ role: "user", text: join(texts, "\n") }] : [];
}

function adaptCallGroup({ turn, results }: CallGroup, family: Family, can: TemplateAbilities): TemplateMessage[] {
  if (turn.role === "tool") return can.calls && can.loneResults ? [turn] : asUser([turn]);
  const { calls = [] } = turn;
  if (calls.length === 0) return [turn];
  if (!can.calls) {
    const gap = turn.text === "" ? "" : (family.calls.afterText ?? "");
    return [
      { ...turn, calls: [], text: concat([turn.text, gap, writeCalls(family.calls, calls)]) },
      ...(family.hasToolRole && can.loneResults ? results : asUser(results)),
    ];
  }

  const before: TemplateMessage[] = [];
  let first = turn;
  if (turn.text !== "" && turn.reasoning && !can.textWithThoughtAndCalls) {
    first = { ...turn, text: "", reasoning: plain(paragraphs(turn.reasoning, turn.text)) };
  } else if (turn.text !== "" && !can.textWithCalls) {
    before.push({ ...turn, calls: [] });
    first = { role: "assistant", text: "", calls };
  }
  if (can.parallelCalls) return [...before, first, ...results];
  const resultsOf = Map.groupBy(results, ({ answers }) => answers);
  const oneByOne = calls.flatMap((call, index): TemplateMessage[] => [
    { ...(index === 0 ? first : { role: "assistant", text: "" }), calls: [call] },
    ...(resultsOf.get(index) ?? []),
  ]);
  return [...before, ...oneByOne];
}

/** Where a template takes one system message, the opening ones become one and the later ones become the user's. */
function placeInstructions(all: readonly TemplateMessage[], can: TemplateAbilities): TemplateMessage[] {
  const turns = all.map(
    (turn): TemplateMessage => (turn.role === "developer" && !can.developer ? { ...turn, role: "system" } : turn),
  );
  if (can.lateSystem) return turns;
  const opening = turns.findIndex((turn) => !isInstruction(turn));
  const count = opening < 0 ? turns.length : opening;
  const later = turns
    .slice(count)
    .map((turn): TemplateMessage => (isInstruction(turn) ? { ...turn, role: "user" } : turn));
  return [...merge(turns.slice(0, count), isInstruction), ...later];
}

function addInstructions(turns: readonly TemplateMessage[], text: Text): TemplateMessage[] {
  const [first, ...rest] = turns;
  if (!first || !isInstruction(first)) return [{ role: "system", text }, ...turns];
  return [{ ...first, text: paragraphs(first.text, text) }, ...rest];
}

/** Joins neighbours that both pass a test. */
function merge(turns: readonly TemplateMessage[], test: (turn: TemplateMessage) => boolean): TemplateMessage[] {
  const merged: TemplateMessage[] = [];
  for (const turn of turns) {
    const last = merged.at(-1);
    if (!last || !test(last) || !test(turn)) merged.push(turn);
    else merged[merged.length - 1] = { ...last, text: paragraphs(last.text, turn.text) };
  }
  return merged;
}
