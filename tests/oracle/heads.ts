// Compares an MTP head's guesses, as a running engine makes them, with those of heads.py.

import assert from "node:assert/strict";
import { EngineCore } from "../../engine/core/engine-core.ts";
import { loadModel } from "../../engine/core/model-loader/load.ts";
import { Profile } from "../../engine/core/profile.ts";
import { Sampler, sample } from "../../ffi/sampler.ts";
import { writeHeadedGguf } from "../support/headed-checkpoint.ts";
import { engineDefaults, greedy, jobOf, reckless } from "../support/in-process.ts";

export async function checkHead(folder, name, { prompt, reply, chains }) {
  const path = await writeHeadedGguf(folder);
  const speculation = { head: true, tokens: 3, shortestMatch: 128, longestMatch: 128 };
  const loaded = loadModel({ ...engineDefaults, path, speculation, contextLength: 256, cacheTokens: 256 });
  const engine = new EngineCore(loaded, reckless);
  const { guesser } = engine.speculator;
  const sampler = new Sampler(guesser.vocabularySize, greedy, 0, new Int32Array());
  const errors = [[], [], []];
  for (const method of ["first", "next"]) {
    const pass = guesser[method].bind(guesser);
    guesser[method] = (...given) => {
      const [guessing, depth = 0] = [pass(...given), given[2]];
      for (const { sequence, row } of guessing) {
        const due = chains[sequence.tokens.length]?.[depth];
        const [{ logprobs }] = sample(loaded.threads, [
          { sampler, logits: guesser.context.logits(row), position: 0, alternatives: 20 },
        ]);
        if (due) errors[depth].push(...logprobs.top.map(([token, logprob]) => Math.abs(logprob - due[token])));
      }
      return guessing;
    };
  }
  const tokens = [];
  engine.submit(1, jobOf(prompt, { maxTokens: reply.length + 4 }), []);
  while (engine.busy) engine.step(new Profile(), ([update]) => tokens.push(...(update?.progress?.tokens ?? [])));
  assert.deepEqual(tokens.slice(0, reply.length), reply);
  const worst = errors.map((each) => Math.max(...each));
  console.log(`${name}: worst logprob error of each guess ${worst.map((each) => each.toFixed(5)).join(", ")}`);
  for (const each of errors) assert.ok(each.length >= 60, `only ${each.length} logprobs were compared`);
  assert.ok(Math.max(...worst) < 0.002);
}
