// A real engine core in the test's own process, on tiny models.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { EngineCore } from "../../engine/core/engine-core.ts";
import { loadModel } from "../../engine/core/model-loader/load.ts";
import { Profile } from "../../engine/core/profile.ts";
import { writeTinyGguf } from "./tiny-checkpoint.ts";

/** Gives a function that writes each tiny model once. Call it at the top of a test file. */
export function tinyModels() {
  const folder = mkdtempSync(join(tmpdir(), "plumbline-runner-"));
  after(() => rmSync(folder, { recursive: true, force: true }));
  const paths = new Map();
  return (architecture) => {
    if (!paths.has(architecture)) paths.set(architecture, writeTinyGguf(mkdtempSync(join(folder, "m")), architecture));
    return paths.get(architecture);
  };
}

export const greedy = {
  ...{ temperature: 0, topK: 0, topP: 1, minP: 0, seed: 0 },
  ...{ repetitionPenalty: 1, presencePenalty: 0, frequencyPenalty: 0, logitBias: [] },
};

export const jobOf = (prompt, fields = {}) => ({
  ...{ prompt, sampling: greedy, choice: 0, maxTokens: 40, minTokens: 0, endTokens: [] },
  ...fields,
});

/** Settings under which nothing is reused, guessed or batched. */
export const plain = { prefixCaching: false, sequences: 1, speculation: { tokens: 0 } };

/** Costs at which every draft is tried, however unlikely. Real ones would soon stop drafting on a random model. */
const reckless = {
  prefill: (decoders) => (decoders > 0 ? 24 : 512),
  extra: () => ({ step: 0, token: 0 }),
  usual: { step: 0, token: 0 },
  observe() {},
};

export const engineDefaults = {
  device: "cpu",
  gpus: 1,
  threads: 1,
  cacheType: "f32",
  cacheTokens: 2048,
  prefixCaching: true,
};

/** An engine in this process. `run` serves jobs together, and gives what each one got and the size of each step. */
export function engineFor(path, settings = {}, markers = []) {
  const loaded = loadModel({ ...engineDefaults, path, ...settings });
  const engine = new EngineCore(loaded, reckless);
  engine.useMarkers(markers);
  let lastId = 0;
  return function run(jobs, generated = []) {
    const results = new Map(jobs.map(() => [++lastId, { tokens: [], logprobs: [], groups: [], filesAsked: 0 }]));
    for (const [index, id] of [...results.keys()].entries()) engine.submit(id, jobs[index], generated);
    while (engine.busy) {
      engine.step(new Profile(), (updates) => {
        for (const { id, progress, failure, wants } of updates) {
          const result = results.get(id);
          if (wants !== undefined) {
            result.filesAsked++;
            const { images } = jobs[[...results.keys()].indexOf(id)];
            engine.receiveImage(wants, images.find(({ digest }) => digest === wants).file);
            continue;
          }
          result.tokens.push(...(progress?.tokens ?? []));
          result.logprobs.push(...(progress?.logprobs ?? []));
          result.groups.push(progress?.tokens.length);
          result.cachedTokens ??= progress?.cachedTokens;
          result.promptLogprobs ??= progress?.promptLogprobs;
          result.finish = progress?.finish ?? failure;
        }
      });
    }
    return [...results.values()];
  };
}
