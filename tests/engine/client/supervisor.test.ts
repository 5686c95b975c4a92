// Restarting the engine, backpressure and the watchdog.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Supervisor, stillLoading } from "../../../engine/client/supervisor.ts";
import { Watchdog, whileReloading } from "../../../engine/client/watchdog.ts";
import { idleStats } from "../../../engine/protocol/stats.ts";
import { SEED } from "../../support/fuzz.ts";
import { jobOf } from "../../support/in-process.ts";
import { until } from "../../support/wire.ts";

const POISON = 666;

/** An engine that counts, takes three steps over a prompt, and dies in any step that has the poison in it. */
function fakeEngine(_settings, onUpdates) {
  const jobs = new Map();
  const exit = Promise.withResolvers();
  const kill = async () => {
    clearInterval(timer);
    exit.resolve("signal SIGABRT");
  };
  const timer = setInterval(() => {
    for (const [id, state] of jobs) {
      if (state.job.prompt.includes(POISON)) return kill();
      if (state.paused || state.prefill-- > 0) continue;
      const tokens = Array.from({ length: state.job.prompt[0] }, () => state.count++);
      const finish = state.count >= state.job.maxTokens ? "length" : undefined;
      if (finish) jobs.delete(id);
      onUpdates([{ id, progress: { tokens, finish } }]);
    }
  }, 1);
  const send = ({ type, id, job, generated }) => {
    if (type === "submit") jobs.set(id, { job, count: generated.length, prefill: 3 });
    else if (type === "cancel") jobs.delete(id);
    else if (jobs.has(id)) jobs.get(id).paused = type === "pause";
  };
  const stats = { ...idleStats, preemptions: 1 };
  return {
    ready: Promise.resolve({ contextLength: 100, seat: { gpus: 0, offload: 0 }, notes: [] }),
    exited: exit.promise,
    stats,
    send,
    kill,
  };
}

async function supervised(context, launch = fakeEngine) {
  const runner = new Supervisor({ path: process.execPath }, { markers: () => [], log() {} }, launch);
  await runner.start();
  context.after(() => runner.close());
  return runner;
}

async function readAll(sequence) {
  const tokens = [];
  for (let progress = await sequence.next(); progress; progress = await sequence.next())
    tokens.push(...progress.tokens);
  return tokens;
}

const count = (length) => [...Array(length).keys()];

test("a job that keeps killing the engine fails alone, wherever it is in the queue", async (context) => {
  for (const place of [0, 2, 4]) {
    const runner = await supervised(context);
    const jobs = count(5).map((index) => jobOf(index === place ? [1, POISON] : [1], { maxTokens: 20 }));
    const outcomes = await Promise.allSettled(jobs.map((job) => readAll(runner.submit(job))));
    assert.match(outcomes[place].reason.message, /stopped 4 times on this request/);
    assert.deepEqual(
      outcomes.toSpliced(place, 1).map(({ value }) => value),
      Array(4).fill(count(20)),
    );
    await until(() => runner.healthy);
    const { restarts, preemptions, waiting } = runner.stats;
    assert.deepEqual({ restarts, preemptions, waiting }, { restarts: 4, preemptions: 5, waiting: 0 });
  }
});

test("a sequence that nobody reads stops growing, and loses nothing when it is read again", async (context) => {
  const runner = await supervised(context);
  const unread = runner.submit(jobOf([100], { maxTokens: 3000 }));
  assert.deepEqual(await readAll(runner.submit(jobOf([1], { maxTokens: 50 }))), count(50));
  assert.equal(unread.generated.length, 600);
  assert.deepEqual(await readAll(unread), count(3000));
});

test("jobs do not wait for ever on an engine that cannot be started again", { timeout: 30_000 }, async (context) => {
  let starts = 0;
  const broken = () => ({ ready: Promise.reject(new Error("gone")), stats: idleStats, kill: async () => {} });
  const runner = await supervised(context, (...args) => (starts++ === 0 ? fakeEngine(...args) : broken()));
  await assert.rejects(readAll(runner.submit(jobOf([POISON]))), /cannot be started/);
  assert.equal(runner.healthy, false);
});

test("each hang in a load doubles the time that the next one gets", () => {
  assert.deepEqual(whileReloading(1, 0), { still: 10, silent: 300 });
  assert.deepEqual(whileReloading(200, 2), { still: 40, silent: 3200 });
});

test("a slow start speaks of compiling kernels only on a GPU", () => {
  assert.deepEqual(
    [true, false].map((onGpu) => stillLoading(onGpu).includes("kernels")),
    [true, false],
  );
});

test("silence is a hang after 10 s with no work, or after 300 s in any case", () => {
  const secondsUntilHung = (workAt, speaksEvery = Infinity) => {
    const watchdog = new Watchdog();
    return count(1000).find((second) => {
      if (second % speaksEvery === 1 && second > 1) watchdog.heard();
      return watchdog.isHung(workAt(second));
    });
  };
  assert.equal(
    secondsUntilHung(() => 5),
    10,
  );
  assert.equal(
    secondsUntilHung((second) => second),
    299,
  );
  assert.equal(
    secondsUntilHung(() => undefined),
    299,
  );
  assert.equal(
    secondsUntilHung(() => 5, 5),
    undefined,
  );
});

test("jobs that arrive at any moment of an unload are served whole, and nothing counts as a crash", async () => {
  const pauses = fc.array(fc.integer({ min: 0, max: 8 }), { minLength: 1, maxLength: 5 });
  const servesAll = async (delays, exitMs) => {
    let engines = 0;
    const launch = (...inputs) => {
      engines++;
      const engine = fakeEngine(...inputs);
      const kill = () => sleep(exitMs).then(engine.kill);
      const exited = engine.exited.finally(() => engines--);
      return { ...engine, ready: sleep(2, engine.ready), exited, kill };
    };
    const options = { markers: () => [], log() {}, unloads: { ms: 2, name: "test" } };
    const runner = new Supervisor({ path: process.execPath }, options, launch);
    await runner.start();
    for (const delay of delays) {
      await sleep(delay);
      const tokens = readAll(runner.submit(jobOf([1], { maxTokens: 4 })));
      assert.ok(runner.healthy && engines <= 1);
      assert.deepEqual(await tokens, count(4));
    }
    await until(() => engines === 0);
    assert.ok(runner.idle && runner.healthy);
    assert.equal(runner.stats.restarts, 0);
    await runner.close();
    assert.ok(!runner.healthy && engines === 0);
  };
  await fc.assert(fc.asyncProperty(pauses, fc.nat(4), servesAll), { seed: SEED, numRuns: 15 });
});
