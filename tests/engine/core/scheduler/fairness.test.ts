// How the scheduler shares slots and cache among clients and requests, on a fake KV cache.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { run, sequenceOf, simulation } from "./simulation.ts";

const effort = Number(process.env.PLUMBLINE_EFFORT ?? 1);
const seeded = (runs) => ({ seed: Number(process.env.PLUMBLINE_SEED ?? 1), numRuns: Math.ceil(runs * effort) });

/** For large caches. scheduler.test.ts checks the cells. */
const unchecked = {
  decode() {},
  share() {},
  remove: () => true,
  snapshot: () => ({ bytes: 1, free() {}, loadInto: () => true }),
};

function server(settings) {
  const world = simulation({ memory: unchecked, ...settings });
  let [requests, prompts] = [0, 0];
  /** `count` sequences: choices of one prompt, or with `apart` a prompt each. */
  function ask(client, { count = 1, length = 10, output = 10, apart = false, priority = 0 } = {}) {
    const origin = { client, request: ++requests, priority };
    return Array.from({ length: count }, (_, index) => {
      if (apart || index === 0) prompts += 100;
      return world.add(sequenceOf(run(prompts, length), output), origin);
    });
  }
  const steps = (count) => Array.from({ length: count }, world.step);
  function stepsToFirstToken([sequence], most = 500) {
    const { length } = sequence.tokens;
    let taken = 0;
    for (; sequence.tokens.length === length && taken < most; taken++) world.step();
    return taken;
  }
  return { ...world, ask, steps, stepsToFirstToken };
}

const large = { sequences: 255, cells: 32_768, tokens: 512, prefill: 64 };
const loads = {
  "2,048 prompts in one request": [large, 1, { count: 2048, apart: true, length: 8, output: 200 }],
  "two requests of 128 choices": [large, 2, { count: 128, output: 2000 }],
  "eight long prompts": [large, 8, { length: 7600, output: 500 }],
  "long prompts that fill the cache": [large, 8, { length: 8175, output: 16 }],
  "as many choices as a hybrid has slots": [{ sequences: 8, stateful: true }, 1, { count: 8, output: 900 }],
};

for (const [name, [settings, requests, load]] of Object.entries(loads)) {
  for (const client of ["greedy", "other"]) {
    test(`beside ${name}, a short chat of the ${client} client starts at once`, () => {
      const { ask, steps, stepsToFirstToken } = server(settings);
      for (let n = 0; n < requests; n++) ask("greedy", load);
      for (let round = 0; round < 3; round++) {
        steps(round * 9 + 1);
        assert.ok(stepsToFirstToken(ask(client, { length: 20, output: 4 })) <= 3);
      }
    });
  }
}

test("a short prompt beside a crowd gets a step to itself, and a stream of them does not stop the crowd", () => {
  const { ask, steps, step } = server(large);
  const [crowd] = ask("greedy", { count: 200, output: 2000 });
  steps(40);
  const batches = Array.from({ length: 8 }, (_, n) => ask(`${n}`, { length: 20, output: 1 }) && step());
  assert.deepEqual(
    batches.map((batch) => batch.some(({ sequence }) => sequence === crowd)),
    [false, false, false, true, false, false, false, true],
  );
});

const kinds = fc.record({
  sequences: fc.constantFrom(1, 2, 3, 8, 16),
  stateful: fc.boolean(),
  prefixCaching: fc.constantFrom(true, true, false),
});
const request = fc.record({
  count: fc.constantFrom(1, 1, 2, 9, 24),
  length: fc.constantFrom(5, 40, 200, 490, 900),
  output: fc.constantFrom(3, 40, 120),
  apart: fc.boolean(),
});

test("beside any load from one client, another's short chat starts within a few steps", () => {
  const property = fc.property(kinds, fc.array(request, { minLength: 1 }), fc.nat(60), (settings, load, wait) => {
    const { ask, steps, stepsToFirstToken } = server({ ...settings, prefixCaching: true });
    for (const fields of load) ask("greedy", fields);
    steps(wait);
    // At worst it waits for one shield to end.
    assert.ok(stepsToFirstToken(ask("other")) <= 20);
  });
  fc.assert(property, seeded(150));
});

test("under any traffic, all of it ends, with few preemptions", { timeout: 120_000 }, () => {
  const arrival = fc.tuple(fc.nat(3), request, fc.nat(12));
  const property = fc.property(kinds, fc.array(arrival, { minLength: 2 }), (settings, arrivals) => {
    const { ask, steps, finish, scheduler, cache, policy } = server(settings);
    let sequences = 0;
    for (const [client, fields, wait] of arrivals) {
      sequences += ask(`${client}`, fields).length;
      steps(wait);
    }
    finish();
    assert.equal(cache.available, policy.cells);
    assert.ok(scheduler.stats.preemptions <= 3 * sequences, `${scheduler.stats.preemptions} for ${sequences}`);
  });
  fc.assert(property, seeded(40));
});

test("no endless stream of requests starves another", { timeout: 120_000 }, () => {
  const stream = fc.record({ clients: fc.constantFrom(1, 3, 1000), length: fc.constantFrom(5, 25, 300) });
  const victim = fc.record({ client: fc.constantFrom("0", "own"), length: fc.constantFrom(10, 500, 1000) });
  const property = fc.property(kinds, stream, victim, (settings, { clients, length }, { client, ...fields }) => {
    const { ask, step, live } = server(settings);
    let waiting = null;
    for (let n = 0; n < 10 || live.has(waiting); n++) {
      if (live.size < 20) ask(`${n % clients}`, { length, output: 5 + (n % 7) });
      if (n === 9) [waiting] = ask(client, { ...fields, output: 20 });
      step();
      assert.ok(n < 2500, "it is still not done");
    }
  });
  fc.assert(property, seeded(60));
});

test("slots are divided equally among clients, then among a client's requests, and then left alone", () => {
  const { ask, steps, scheduler } = server({ sequences: 12, cells: 8192 });
  const asked = [];
  for (const client of ["a", "a", "a", "b"]) {
    asked.push(ask(client, { count: 20, output: 400 }));
    steps(25);
  }
  const { preemptions } = scheduler.stats;
  const batch = steps(100).at(-1);
  const slots = asked.map((sequences) => batch.filter(({ sequence }) => sequences.includes(sequence)).length);
  assert.deepEqual([slots, scheduler.stats.preemptions], [[2, 2, 2, 6], preemptions]);
});

test("the cache is divided among clients", () => {
  const { ask, steps } = server({ sequences: 32, cells: 4096, prefill: 64 });
  const load = { count: 10, apart: true, length: 800, output: 150 };
  ask("a", load);
  steps(5);
  const late = ask("b", load);
  const batch = steps(80).at(-1);
  assert.deepEqual([batch.length, batch.filter(({ sequence }) => late.includes(sequence)).length], [4, 2]);
});

test("one client's like requests run in order of arrival, and none is preempted", () => {
  const { ask, finish, scheduler } = server({ sequences: 3 });
  const order = [];
  for (let n = 0; n < 12; n++) ask("a", { length: 20 + ((n * 7) % 30) })[0].admitted = () => order.push(n);
  finish();
  assert.deepEqual([order, scheduler.stats.preemptions], [[...Array(12).keys()], 0]);
});

for (const [byPriority, due] of [
  [true, [-3, 0, 1, 5]],
  [false, [5, 0, -3, 1]],
]) {
  test(`${byPriority ? "with" : "without"} the policy, priorities run in the order ${due}`, () => {
    const { ask, step, finish } = server({ sequences: 1, byPriority });
    ask("a");
    step();
    const order = [];
    for (const priority of [5, 0, -3, 1]) ask("a", { priority })[0].admitted = () => order.push(priority);
    finish();
    assert.deepEqual(order, due);
  });
}

test("a full cache preempts the worst priority, and fairness never preempts a better one", () => {
  const { ask, step, live } = server({ cells: 256, byPriority: true });
  const [idle] = ask("a", { priority: 1, output: 200 });
  step();
  const [urgent] = ask("a", { priority: -1, output: 200 });
  while (live.has(urgent)) assert.ok(step().some(({ sequence }) => sequence === urgent));
  assert.ok(live.has(idle));

  const full = server({ byPriority: true });
  full.ask("a", { count: 4, output: 50 });
  full.step();
  assert.ok(full.stepsToFirstToken(full.ask("b", { priority: 1 })) >= 49);
});

test("a step in which nothing changed does not look at a waiting sequence", () => {
  const { ask, steps, live } = server({ sequences: 8 });
  for (let n = 0; n < 8; n++) ask(`${n}`, { output: 100 });
  steps(5);
  const waiting = Array.from({ length: 300 }, (_, n) => ask(`${n % 40}`, { count: 3 })).flat();
  steps(1);
  let looks = 0;
  for (const sequence of waiting) {
    live.delete(sequence);
    for (const [key, value] of Object.entries(sequence)) {
      Object.defineProperty(sequence, key, { get: () => ++looks && value });
    }
  }
  assert.deepEqual([steps(20).at(-1).length, looks], [8, 0]);
});
