// Folds a reply's events into whole choices, for a response that is not streamed.

import type { Block, Ending, ListedToken, PromptScores, Reply, ScoredToken } from "./event.ts";

export type FoldedBlock = Block & { text: string; cut: boolean };

export interface FoldedChoice {
  readonly blocks: FoldedBlock[];
  readonly tokens: ScoredToken[];
  /** These two are empty unless the request asked. */
  readonly sampled: ListedToken[];
  promptScores?: PromptScores;
  ending: Ending;
}

/** Reads a reply to its end. A body is made from the same events as a stream, so the two cannot differ. */
export async function fold(reply: Reply): Promise<FoldedChoice[]> {
  const choices = Array.from(
    { length: reply.choices },
    (): FoldedChoice => ({ blocks: [], tokens: [], sampled: [], ending: { reason: "end" } }),
  );
  for (let events = await reply.next(); events; events = await reply.next()) {
    for (const event of events) {
      const choice = choices[event.choice] as FoldedChoice;
      const block = choice.blocks.at(-1) as FoldedBlock;
      if (event.type === "start") choice.promptScores = event.promptScores;
      else if (event.type === "tokens") choice.sampled.push(...event.tokens);
      else if (event.type === "open") choice.blocks.push({ ...event.block, text: "", cut: false });
      else if (event.type === "close") block.cut = event.cut;
      else if (event.type === "finish") choice.ending = event;
      else if (event.type === "delta") {
        block.text += event.text;
        for (const token of event.tokens ?? []) choice.tokens.push(token);
      }
    }
  }
  return choices;
}

export function textOf({ blocks }: FoldedChoice, kind: "text" | "reasoning"): string {
  return blocks.map((block) => (block.kind === kind ? block.text : "")).join("");
}
