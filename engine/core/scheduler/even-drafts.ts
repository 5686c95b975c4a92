// Drafts for a recurrent model, whose sequences must all have as many tokens in a step if any is to be taken back.
// libllama splits an uneven step into passes. Each reads all the weights, and each may move the states of the passes
// before it, without the copies that they would go back to.

import { type Draft, noDraft } from "../spec-decode/draft.ts";

interface Item {
  readonly sequence: {
    readonly tokens: readonly number[];
    readonly tokensLeft?: number;
    draft(limit: number, odds: number): Draft;
  };
  readonly start: number;
  readonly end: number;
}

type Evened<I> = I & { readonly draft: readonly number[]; readonly padding: number };

/** The step of at most `most` tokens for each item that is expected to save most. Undefined if no draft would pay. */
export function withEvenDrafts<I extends Item>(
  items: readonly I[],
  most: number,
  cost: { readonly step: number; readonly token: number },
): Evened<I>[] | undefined {
  // Padding has positions too, and they must stay within the context.
  const room = ({ sequence: { tokens, tokensLeft = most }, start }: I): number =>
    tokens.length - start + tokensLeft - 1;
  const longest = Math.min(most, ...items.map(room));
  let best: { readonly gain: number; readonly items?: Evened<I>[] } = { gain: 0 };
  for (let length = 2; length <= longest; length++) {
    let gain = -cost.step - items.length * (length - 1) * cost.token;
    const evened = items.map((item) => {
      const { sequence, start } = item;
      const end = Math.min(item.end, start + length);
      const spare = start + length - end;
      const draft = end === sequence.tokens.length && spare > 0 ? sequence.draft(spare, 0) : noDraft;
      gain += end - start - 1 + draft.expected;
      return { ...item, end, draft: draft.tokens, padding: spare - draft.tokens.length };
    });
    if (gain > best.gain && evened.some(({ draft }) => draft.length > 0)) best = { gain, items: evened };
  }
  return best.items;
}
