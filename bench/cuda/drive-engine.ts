// A program that host-steps.ts runs on the pretend runtime. It serves clients from one engine, and prints every step.

import { seededIntegers } from "../../cli/load/random.ts";
import { EngineCore } from "../../engine/core/engine-core.ts";
import { loadModel } from "../../engine/core/model-loader/load.ts";
import { Profile } from "../../engine/core/profile.ts";
import type { Update } from "../../engine/protocol/messages.ts";
import type { Drive, Step, Traffic } from "./host-steps.ts";
import { readCounts } from "./pretend-runtime.ts";

const { path, paged, traffics } = JSON.parse(process.argv[2] ?? "") as Drive;
const loaded = loadModel(
  // Every token that comes back is 0, so drafts would always be accepted.
  {
    path,
    device: "cuda",
    gpus: 1,
    cacheType: "f16",
    prefixCaching: true,
    speculation: { tokens: 0 },
    pagedAttention: paged,
  },
  undefined,
  () => "it was not tested",
);
const { context } = loaded;
if (paged && context.lookup !== "paged") throw new Error(loaded.facts.notes.join("\n"));
const engine = new EngineCore(loaded);
const between = seededIntegers(1);
const counts = () => readCounts(process.env.PRETEND_COUNTS ?? "");
const sampling = {
  ...{ temperature: 0.7, topK: 20, topP: 0.8, minP: 0, seed: 0 },
  ...{ repetitionPenalty: 1, presencePenalty: 0, frequencyPenalty: 0, logitBias: [] },
};

const pass = { decodeMs: 0, tokens: 0, prefills: false };
const [decode, feed] = [context.decode.bind(context), context.feed.bind(context)];
context.feed = (token, slot, position, wantsLogits) => {
  pass.prefills ||= !wantsLogits;
  feed(token, slot, position, wantsLogits);
};
context.decode = () => {
  const began = performance.now();
  pass.tokens = context.fed;
  decode();
  pass.decodeMs = performance.now() - began;
};

let lastId = 0;

function serve({ clients, requests, prompt, output }: Traffic): Step[] {
  const steps: Step[] = [];
  let [left, free] = [requests, clients];
  const count = (updates: Update[]): void => {
    for (const update of updates) if (!("progress" in update) || update.progress.finish !== undefined) free++;
  };
  while (left > 0 || engine.busy) {
    for (; free > 0 && left > 0; free--, left--) {
      const tokens = Array.from({ length: between(...prompt) }, () => between(256, 100_000));
      const job = { prompt: tokens, sampling, choice: 0, maxTokens: between(...output), minTokens: 0, endTokens: [] };
      engine.submit(++lastId, job, []);
    }
    Object.assign(pass, { decodeMs: 0, tokens: 0, prefills: false });
    const [before, began] = [counts(), performance.now()];
    engine.step(new Profile(), count);
    const [stepMs, after] = [performance.now() - began, counts()];
    const more = (name: keyof typeof after): number => after[name] - before[name];
    const replayed = more("graphLaunches") > 0 && more("captures") === 0;
    const [launches, bytesUp, bytesDown] = [more("launches"), more("bytesUp"), more("bytesDown")];
    if (pass.tokens > 0) steps.push({ ...pass, stepMs, replayed, launches, bytesUp, bytesDown });
  }
  return steps;
}

const result = { cells: context.shape.cells, bytesUsed: counts().bytesUsed, steps: traffics.map(serve) };
process.stdout.write(JSON.stringify(result));
