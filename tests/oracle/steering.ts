// Compares vLLM's fields for scoring and steering with what `steered` in oracle.py got from Transformers.

import assert from "node:assert/strict";
import { COMPLETIONS, post, postJson } from "../support/wire.ts";

const LIMIT = 0.03;
const byId = (scores) => Object.fromEntries(Object.entries(scores).map(([key, score]) => [key.split(":")[1], score]));

/** A near tie may put either token last in a list. */
function assertSameScores(ours, theirs) {
  const shared = Object.keys(theirs).filter((token) => token in ours);
  assert.ok(shared.length >= Object.keys(theirs).length - 1, `only ${shared} are in both`);
  for (const token of shared) assert.ok(Math.abs(ours[token] - theirs[token]) < LIMIT, `${token}: ${ours[token]}`);
}

export async function checkSteering(server, { prompt, ranks, top, named, ...rules }) {
  const base = { prompt, temperature: 0, max_tokens: 1, return_token_ids: true, return_tokens_as_token_ids: true };
  const ask = async (more) => (await postJson(server, COMPLETIONS, { ...base, ...more })).choices[0];

  const scored = await ask({ prompt_logprobs: 30, logprobs: 30 });
  const [first, ...positions] = scored.prompt_logprobs;
  assert.deepEqual([first, positions.length], [null, ranks.length]);
  for (const [at, position] of positions.entries()) {
    const { rank } = position[prompt[at + 1]];
    assert.ok(Math.abs(rank - ranks[at]) <= ranks[at] / 20, `rank ${rank} at ${at} should be ${ranks[at]}`);
    assertSameScores(Object.fromEntries(Object.entries(position).map(([id, each]) => [id, each.logprob])), top[at]);
  }
  assertSameScores(byId(scored.logprobs.top_logprobs[0]), top.at(-1));

  // Python keeps a mapping's order, and clients take its first key for the prompt's token.
  const text = await (await post(server, COMPLETIONS, { ...base, prompt_logprobs: 3 })).text();
  assert.deepEqual(
    [...text.matchAll(/[[,]\{"(\d+)":/g)].map(([, token]) => Number(token)),
    prompt.slice(1),
  );

  const listed = async (more) => byId((await ask(more)).logprobs.top_logprobs[0]);
  const chosen = await listed({ logprobs: 0, logprob_token_ids: Object.keys(named).map(Number) });
  assert.deepEqual(Object.keys(chosen).sort(), [...Object.keys(named), `${scored.token_ids[0]}`].sort());
  assertSameScores(chosen, named);
  const all = Object.values(await listed({ logprobs: -1 }));
  assert.equal(all.length, 50_257);
  assert.ok(Math.abs(all.reduce((sum, logprob) => sum + Math.exp(logprob), 0) - 1) < 1e-3);

  assert.deepEqual((await ask({ max_tokens: 8, bad_words: rules.badWords })).token_ids, rules.withoutBadWords);
  assert.deepEqual((await ask({ max_tokens: 8, allowed_token_ids: rules.allowed })).token_ids, rules.withAllowed);
}
