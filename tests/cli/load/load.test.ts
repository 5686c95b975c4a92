// The arithmetic of `plumbline bench`, against mock servers that run on a clock of the test's own.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { loadOf } from "../../../cli/load/bench-flags.ts";
import { arrivalTimes } from "../../../cli/load/pace.ts";
import { makePrompts, WORDS } from "../../../cli/load/prompts.ts";
import { seededIntegers } from "../../../cli/load/random.ts";
import { asJson, asTables } from "../../../cli/load/report.ts";
import { runLoad } from "../../../cli/load/run-load.ts";
import { gaps, spreadOf } from "../../../cli/load/statistics.ts";
import { summarize } from "../../../cli/load/summary.ts";
import { SEED } from "../../support/fuzz.ts";
import { DONE, delta, event, finish, usage } from "../client/mock.ts";

/** Time jumps to the next sleeper whenever nothing else can run. */
async function onOwnClock(work) {
  let [now, isDone] = [1000, false];
  const sleepers = [];
  const clock = { now: () => now, sleep: (ms) => new Promise((wake) => sleepers.push({ at: now + ms, wake })) };
  const result = work(clock).finally(() => (isDone = true));
  while (!isDone) {
    await setImmediate();
    await setImmediate();
    const next = sleepers.sort((a, b) => a.at - b.at).shift();
    now = next?.at ?? now;
    next?.wake();
  }
  return result;
}

/** `script(number)` gives a Response, or a stream's writes with the milliseconds before each. */
function measure(script, flags) {
  const load = loadOf({ "num-prompts": 1, "output-len": 5, ...flags }, "");
  return onOwnClock(async (clock) => {
    const sentAt = [];
    async function transport() {
      const writes = script(sentAt.push(clock.now() - 1000));
      if (writes instanceof Response) return writes;
      async function start(controller) {
        for (const [ms, text] of writes) {
          await clock.sleep(ms);
          controller.enqueue(Buffer.from(text));
        }
        controller.close();
      }
      return new Response(new ReadableStream({ start: (controller) => void start(controller) }));
    }
    const summary = summarize(await runLoad({ base: "", transport }, load, clock), load);
    return { ...JSON.parse(asJson({}, summary, [99])), sentAt, tables: asTables(summary, [50]) };
  });
}

const has = (actual, due) =>
  assert.deepEqual(Object.fromEntries(Object.keys(due).map((key) => [key, actual[key]])), due);
const word = delta({ content: "a" });
const ending = (tokens) => finish("length") + usage(20, tokens) + DONE;
const steady = (tokens = 5) => [[100, word], ...Array(tokens - 1).fill([25, word]), [0, ending(tokens)]];

test("two clients share four requests", async () => {
  const result = await measure(() => steady(), { "num-prompts": 4, "max-concurrency": 2 });
  has(result, { sentAt: [0, 0, 200, 200], duration: 0.4, completed: 4, max_concurrent_requests: 2, warnings: [] });
  has(result, { request_throughput: 10, output_throughput: 50, total_token_throughput: 250 });
  has(result, { mean_ttft_ms: 100, p99_tpot_ms: 25, median_itl_ms: 25, mean_e2el_ms: 200, std_e2el_ms: 0 });
  assert.match(result.tables, /^First token \(TTFT\) +100\.0 +100\.0$/m);
});

test("a role, a heartbeat and a late usage are not tokens, and a thought or a call is", async () => {
  const empty = (text) => event({ choices: [{ text }] });
  for (const first of [
    word,
    delta({ reasoning: "a" }),
    delta({ reasoning_content: "a" }),
    delta({ tool_calls: [{}] }),
    empty("a"),
  ]) {
    const writes = [
      [1, delta({ role: "assistant", content: "" })],
      [49, `${empty("")}: ping\n\n`],
      [50, first],
      [10, delta({ content: "" })],
      [30, word + finish("length")],
      [360, usage(20, 5) + DONE],
    ];
    has(await measure(() => writes), { mean_ttft_ms: 100, mean_itl_ms: 40, mean_e2el_ms: 140, duration: 0.5 });
  }
});

test("tokens that come together give the same TPOT, and no gaps of zero", async () => {
  for (const pair of [delta({ content: "aa" }), word + word]) {
    const result = await measure(() => [
      [100, word],
      [50, pair],
      [50, pair + ending(5)],
    ]);
    has(result, { total_output_tokens: 5, mean_tpot_ms: 25, median_itl_ms: 50, tokens_per_arrival: 5 / 3 });
    assert.match(result.warnings[0], /1\.7 at a time/);
  }
});

test("last tokens that have no text still take their time", async () => {
  has(
    await measure(() => [
      [100, word],
      [100, ending(5)],
    ]),
    { mean_tpot_ms: 25, mean_e2el_ms: 200, mean_itl_ms: null },
  );
  has(await measure(() => [[70, ending(5)]]), { mean_ttft_ms: 70, mean_tpot_ms: null });
});

test("failures and short or long replies are reported, and failures add no tokens", async () => {
  const busy = () => new Response("Busy\x1b[2J\x9b", { status: 503 });
  const scripts = [steady(), steady(2), steady(6), busy(), busy(), [[10, word]], [[10, usage(20, 5) + DONE]]];
  const result = await measure((number) => scripts[number - 1], { "num-prompts": 7 });
  has(result, { completed: 3, failed: 4, short: 1, long: 1, total_output_tokens: 13, total_input_tokens: 60 });
  assert.deepEqual(
    result.errors.map(({ count }) => count),
    [2, 1, 1],
  );
  assert.match(
    result.tables,
    /4 of 7 requests failed.*1 of 3 replies were shorter.*2 failed: HTTP 503: Busy\\u\{1b\}/s,
  );
});

test("without usage, chunks are not passed off as tokens", async () => {
  const result = await measure(
    (number) =>
      number > 1
        ? steady()
        : [
            [100, word],
            [25, word + DONE],
          ],
    { "num-prompts": 2 },
  );
  has(result, { total_output_tokens: null, output_throughput: null, mean_ttft_ms: 100, short: 0 });
  assert.match(result.tables, /Output tokens +unknown.*left usage out/s);
});

test("a rate does not wait for replies, and a backlog in the client is shown", async () => {
  const flags = { "num-prompts": 3, "request-rate": 10, burstiness: Number.POSITIVE_INFINITY };
  has(await measure(() => steady(), flags), { sentAt: [100, 200, 300], mean_client_queue_time_ms: undefined });
  const capped = await measure(() => steady(), { ...flags, "max-concurrency": 1 });
  has(capped, { sentAt: [100, 300, 500], mean_client_queue_time_ms: 100, mean_ttft_ms: 100 });
});

test("arrivals keep the rate, with the variance of their burstiness", () => {
  for (const burstiness of [0.25, 1, 9]) {
    const times = arrivalTimes(20_000, 50, burstiness, seededIntegers(SEED));
    const { mean, std } = spreadOf(gaps(times));
    assert.ok(Math.abs(times.at(-1) - 400_000) < 1e-6);
    assert.ok(Math.abs((std / mean) * Math.sqrt(burstiness) - 1) < 0.05, `${burstiness}: ${std / mean}`);
  }
});

test("percentiles are NumPy's", () => {
  const { mean, std, percentile } = spreadOf([9, 100, 1, 20, 5]);
  const figures = [mean, std, ...[0, 50, 90, 99, 100].map(percentile)].map((value) => +value.toFixed(6));
  assert.deepEqual(figures, [27, 37.045917, 1, 9, 68, 96.8, 100]);
});

test("prompts have their lengths, and share the prefix and at most a label's start", () => {
  assert.equal(new Set(WORDS).size, WORDS.length);
  const lengths = fc.record({
    input: fc.integer({ min: 8, max: 40 }),
    output: fc.integer({ min: 1, max: 40 }),
    prefix: fc.nat(20),
    range: fc.constantFrom(0, 0.5),
  });
  const property = fc.property(lengths, fc.nat(), fc.nat(), (given, seed, label) => {
    const make = (first) => makePrompts(300, given, seededIntegers(seed), first);
    const [prompts, later] = [make(label), make(label + 301)];
    const texts = prompts.map(({ text }) => text().split(" "));
    const starts = (length) => new Set(texts.map((words) => words.slice(0, length).join())).size;
    assert.deepEqual([starts(given.prefix), starts(given.prefix + 2)], [1, 300]);
    assert.ok(
      texts.every(
        ({ length }) => Math.abs(length - given.prefix - given.input) <= Math.ceil(given.input * given.range),
      ),
    );
    const work = (list) => list.map(({ text, outputTokens }) => [text().split(" ").length, outputTokens]);
    assert.deepEqual(work(later), work(prompts));
    const heads = new Set(texts.map((words) => words.slice(0, 2).join()));
    assert.ok(later.every(({ text }) => !heads.has(text().split(" ", 2).join())));
  });
  fc.assert(property, { seed: SEED, numRuns: 20 });
});
