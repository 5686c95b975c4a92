// Works out the tokens with which the engine enforces a thinking budget.

import type { ThinkingBudget } from "../../protocol/job.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { ParserSetup } from "../parser/setup.ts";
import { splitTag } from "../split-tag.ts";
import { spell } from "../syntax.ts";

/** Tells the engine how this turn's thought starts and ends, if it can have one. */
export function thinkingBudget(
  tokens: number,
  setup: Pick<ParserSetup, "syntax" | "start" | "tools">,
  vocabulary: Vocabulary,
): ThinkingBudget | undefined {
  const { thought, channels } = setup.syntax;
  if (!thought || (setup.start !== "fresh" && setup.start !== "thinking")) return undefined;
  const encode = (text: string): number[] => vocabulary.encode([{ text, trusted: true }]);
  // Where a tag is plain text, its last character shares a token with whatever follows it.
  const isText = vocabulary.marker(splitTag(thought.close, vocabulary).at(-1) ?? "") === undefined;
  const opener = setup.start === "thinking" ? [] : encode(spell(thought.open) + (isText ? thought.padding[0] : ""));
  const closer = isText ? encode(thought.close).slice(0, -1) : encode(thought.close);
  // SentencePiece would put a space before the padding, and the space would show.
  const [, before, after] = vocabulary.addsSpace ? ["", "", ""] : thought.padding;
  // With no call to make, go on to the answer's header, or the model might only open another thought.
  const onward = channels ? spell(channels.next) + (setup.tools.length === 0 ? spell(channels.answer) : "") : "";
  return { tokens, opener, closer, closing: encode(before + thought.close + after + onward) };
}

/** A raw prompt may end inside a thought. As in vLLM, what it has of that thought counts against the budget. */
export function budgetAfter(prompt: readonly number[] | Int32Array, budget: ThinkingBudget): ThinkingBudget {
  const endOfLast = (tag: readonly number[]): number =>
    prompt.findLastIndex((_, end) => tag.every((token, index) => prompt[end + 1 - tag.length + index] === token));
  const opened = endOfLast(budget.opener);
  if (opened <= endOfLast(budget.closer)) return budget;
  return { ...budget, opener: [], tokens: Math.max(0, budget.tokens - (prompt.length - 1 - opened)) };
}
