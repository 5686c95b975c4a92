// The parts of decoding that need no model: the rules for tokens, segments, alignment, and whose turn it is.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { Profile } from "../../../../engine/core/profile.ts";
import { alignTokens } from "../../../../engine/core/speech/alignment.ts";
import { JobFault } from "../../../../engine/core/speech/job-fault.ts";
import { cutSegments } from "../../../../engine/core/speech/segments.ts";
import { SpeechEngine } from "../../../../engine/core/speech/speech-engine.ts";
import { applyRules } from "../../../../engine/core/speech/token-rules.ts";
import { EFFORT, SEED } from "../../../support/fuzz.ts";

const runs = (count) => ({ seed: SEED, numRuns: Math.ceil(count * EFFORT) });
const [END, FIRST_TIME, SIZE, FRAMES] = [6, 10, 31, 40];
const speech = { tokens: { end: END, noTimes: FIRST_TIME - 1 }, suppressed: [2], latestStart: 3 };

test("whatever the logits, the rules give segments in order, and the next window starts later", () => {
  const row = fc.array(fc.integer({ min: -40, max: 40 }), { minLength: SIZE, maxLength: SIZE });
  const property = fc.property(
    fc.array(row, { minLength: 1, maxLength: 30, size: "max" }),
    fc.boolean(),
    (rows, keepsRest) => {
      const tokens = [];
      for (const values of rows) {
        const logits = Float32Array.from(values, (value, token) => value + (token < END ? 20 : 0));
        applyRules(logits, tokens, speech);
        const best = logits.indexOf(Math.max(...logits));
        assert.ok(Number.isFinite(logits[best]), "no token is allowed");
        if (best === END) break;
        tokens.push(best);
      }
      assert.ok(tokens[0] >= FIRST_TIME && tokens[0] <= FIRST_TIME + speech.latestStart);
      assert.ok(tokens.every((token) => token >= FIRST_TIME || (token < END && token !== 2)));
      const { cuts, used } = cutSegments(tokens, FIRST_TIME, FRAMES, keepsRest);
      const times = cuts.flatMap(({ start, end }) => [start, end]);
      assert.deepEqual(
        times,
        times.toSorted((a, b) => a - b),
      );
      assert.ok(used > 0 && used <= FRAMES && used >= times.at(-1));
      assert.ok(cuts.every(({ first }, at) => first === (cuts[at - 1]?.after ?? 0)));
      // Text is left out only if the next window hears it again.
      if (keepsRest) assert.equal(cuts.at(-1).after, tokens.length);
      else if (cuts.at(-1).after < tokens.length) assert.equal(used, times.at(-1));
    },
  );
  fc.assert(property, runs(500));
});

test("times together outweigh a likelier word", () => {
  const logits = new Float32Array(SIZE).fill(0, FIRST_TIME).fill(1, 0, 1);
  applyRules(logits, [FIRST_TIME, 0], speech);
  assert.deepEqual([logits[0], logits[FIRST_TIME], logits[FIRST_TIME + 1]], [-Infinity, -Infinity, 0]);
});

test("alignment finds where each token's attention starts, past a spike in one position", () => {
  const lengths = fc.array(fc.integer({ min: 8, max: 30 }), { minLength: 2, maxLength: 12 });
  const property = fc.property(lengths, fc.nat(), (each, spike) => {
    const starts = each.map((_, token) => each.slice(0, token).reduce((sum, length) => sum + length, 0));
    const positions = starts.at(-1) + each.at(-1);
    const stride = positions + 5;
    const attention = Float32Array.from({ length: 2 * each.length * stride }, (_, at) => {
      const [token, position] = [Math.floor(at / stride) % each.length, at % stride];
      return Number(position >= starts[token] && position < starts[token] + each[token]);
    });
    attention[spike % attention.length] = 3;
    const found = alignTokens(attention, each.length, stride, positions);
    assert.ok(
      found.every((start, token) => Math.abs(start - starts[token]) <= 1),
      `${found} for ${starts}`,
    );
  });
  fc.assert(property, runs(100));
});

test("alignment takes a single token, a single position, and more tokens than positions", () => {
  assert.deepEqual(alignTokens(Float32Array.of(0.5, 0.5), 1, 2, 2), [0]);
  assert.deepEqual(alignTokens(Float32Array.of(1, 0, 0.5, 0.5, 0, 1), 3, 2, 1), [0, 0, 0]);
});

/** Each window takes three steps. `more` says how many windows follow each job's first, as a server would send them. */
function turnsOf(jobs, byPriority = false) {
  const engine = new SpeechEngine(function* ({ next }) {
    yield* [undefined, undefined];
    return { peak: 1, next };
  }, byPriority);
  const left = jobs.map(({ more = 0 }) => more);
  const submit = (id) => engine.submit(id, { origin: { priority: 0, ...jobs[id] }, next: left[id] || undefined });
  for (const id of jobs.keys()) submit(id);
  const [order, due] = [[], []];
  while (engine.busy || due.length > 0) {
    // The next window arrives a step late, when another has begun.
    const arriving = due.splice(0);
    if (engine.busy) {
      engine.step(new Profile(), ([{ id }]) => {
        order.push(jobs[id].client);
        if (left[id]-- > 0) due.push(id);
      });
    }
    for (const id of arriving) submit(id);
  }
  return order.join("");
}

test("clients take turns at each window, however many files each has sent", () => {
  const crowd = Array.from({ length: 4 }, () => ({ client: "a", more: 1 }));
  assert.equal(turnsOf([...crowd, { client: "b", more: 2 }, { client: "c" }]), "abcababaaaaa");
  assert.equal(turnsOf([{ client: "a", priority: 1 }, { client: "b" }]), "ab");
  assert.equal(
    turnsOf(
      [
        { client: "a", priority: 1 },
        { client: "b", more: 2 },
      ],
      true,
    ),
    "bbba",
  );
});

test("a cancel frees the running window at once, and a job's fault fails only that job", () => {
  const freed = [];
  const engine = new SpeechEngine(function* ({ name }) {
    try {
      if (name === "bad") throw new JobFault("unreadable");
      while (name === "endless") yield;
      return { peak: 1 };
    } finally {
      freed.push(name);
    }
  });
  for (const [id, name] of ["endless", "waiting", "bad", "good"].entries()) engine.submit(id, { name, origin: {} });
  const updates = [];
  const step = () => engine.step(new Profile(), (sent) => updates.push(...sent));
  step();
  for (const id of [1, 0]) engine.cancel(id);
  assert.deepEqual(freed, ["endless"]);
  while (engine.busy) step();
  assert.deepEqual(
    updates.map(({ id, failure, speech: result }) => [id, failure ?? result.peak]),
    [
      [2, "unreadable"],
      [3, 1],
    ],
  );
});
