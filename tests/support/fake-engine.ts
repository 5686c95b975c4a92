// A fake engine client, which recites a script with no model.

import { setImmediate } from "node:timers/promises";
import { idleStats } from "../../engine/protocol/stats.ts";

/** A made-up logprob that depends only on the token and its place. */
const scoreOf = (token, position, alternatives) => ({
  logprob: -(position + 1) / 8,
  top: Array.from({ length: alternatives }, (_, rank) => [(token + rank) % 256, -(position + 1) / 8 - rank]),
});

/**
 * A Runner that recites `script(job)`, as many tokens a step as `groups` says in turn (0 is an empty step). It obeys
 * `maxTokens` and `endTokens`. An Error in the script fails the job there, and a promise holds it up.
 */
export function fakeEngine(script, { groups = [1], contextLength = 4096, cachedTokens = 0 } = {}) {
  const engine = {
    contextLength,
    healthy: true,
    stats: { ...idleStats, waiting: 0, restarts: 0 },
    orders: [],
    order: async (order) => void engine.orders.push(order),
    /** Every job so far, with how many tokens were read and whether it was cancelled or ran to its finish. */
    sequences: [],
    close: async () => {},
    submit({ origin, ...job }) {
      const items = script(job);
      const state = { job, origin, read: 0, over: false };
      engine.sequences.push(state);
      let [at, steps] = [0, 0];

      async function step() {
        const tokens = [];
        let finish = job.maxTokens === 0 ? "length" : undefined;
        for (let left = groups[steps++ % groups.length]; left > 0 && !finish; left--) {
          if (tokens.length > 0 && typeof items[at] === "object") break;
          while (items[at] instanceof Promise) await items[at++];
          if (items[at] instanceof Error) throw items[at];
          tokens.push(items[at++]);
          if (job.endTokens.includes(tokens.at(-1))) finish = "end";
          else if (state.read + tokens.length === job.maxTokens) finish = "length";
          else if (at === items.length) finish = "complete";
        }
        return { tokens, finish };
      }

      return {
        async next() {
          await setImmediate();
          if (state.over) return undefined;
          const progress = await step();
          if (state.over) return undefined;
          const scores = (tokens, from) => tokens.map((token, index) => scoreOf(token, from + index, job.logprobs));
          if (job.logprobs !== undefined) progress.logprobs = scores(progress.tokens, state.read);
          if (steps === 1) progress.cachedTokens = cachedTokens;
          if (steps === 1 && job.scoresPrompt) progress.promptLogprobs = scores(job.prompt.slice(1), 0);
          state.read += progress.tokens.length;
          state.over = progress.finish !== undefined;
          return progress;
        },
        cancel() {
          state.over = true;
        },
      };
    },
  };
  return engine;
}
