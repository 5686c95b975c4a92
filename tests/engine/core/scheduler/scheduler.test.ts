// The scheduler and the prefix cache under random traffic, on a fake KV cache.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { run, sequenceOf, sequenceWithImages, simulation, TURN, withAdapter } from "./simulation.ts";

test("under any traffic, no sequence starves, sees a wrong cell or leaks one", { timeout: 60_000 }, () => {
  const settings = fc.record({
    sequences: fc.integer({ min: 1, max: 6 }),
    tokens: fc.constantFrom(8, 32, 100),
    cells: fc.constantFrom(128, 160, 400),
    prefixCaching: fc.constantFrom(true, true, false),
    stateful: fc.boolean(),
    byPriority: fc.boolean(),
    sharesPositions: fc.boolean(),
    wholeTiles: fc.boolean(),
    hostBytes: fc.constantFrom(0, 12_000, 1e9),
    idleCells: fc.constantFrom(0, 50, 1000),
    idleSteps: fc.constantFrom(0, 5),
    copyAdvantage: fc.constantFrom(2, 64),
  });
  // Prompts are made of a few runs, so that they share prefixes and branch off inside them.
  const text = fc.tuple(fc.nat(1), fc.integer({ min: 1, max: 32 })).map(([base, length]) => run(base, length));
  const image = fc.record({ tile: fc.constantFrom([1, 1], [4, 8], [5, 2]) });
  const prompt = fc.array(fc.oneof({ weight: 3, arbitrary: text }, image), { minLength: 1, maxLength: 3 });
  const event = fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({
        prompt,
        output: fc.integer({ min: 1, max: 30 }),
        foresight: fc.nat(3),
        request: fc.nat(8),
        adapter: fc.constantFrom(0, 0, 0, 1, 2),
      }),
    },
    { weight: 4, arbitrary: fc.record({ steps: fc.integer({ min: 1, max: 25 }) }) },
    fc.record({ cancel: fc.nat() }),
    fc.record({ pause: fc.nat() }),
    fc.constantFrom({ resets: true }, { lends: true }),
  );
  const property = fc.property(settings, fc.array(event, { minLength: 10, maxLength: 40 }), (chosen, events) => {
    const { policy, memory, cache, live, add, remove, step, finish } = simulation(chosen);
    for (const { prompt, output, foresight, request, adapter, steps = 0, cancel, pause, resets, lends } of events) {
      if (resets) cache.reset();
      if (lends) cache.lend((slot) => memory.decode({ sequence: { tokens: [0] }, slot, start: 0, end: 1, draft: [] }));
      if (prompt)
        add(withAdapter(adapter, sequenceWithImages(prompt, chosen.sharesPositions, output, foresight)), {
          client: `${request % 3}`,
          request,
          priority: request % 2,
        });
      const chosenSequence = [...live][(cancel ?? pause) % live.size];
      if (chosenSequence && cancel !== undefined) remove(chosenSequence);
      else if (chosenSequence) chosenSequence.paused = !chosenSequence.paused;
      for (let left = steps; left > 0; left--) step();
    }
    for (const sequence of live) sequence.paused = false;
    finish();
    assert.equal(cache.available, policy.cells);
    assert.ok([...memory.liveSnapshots].reduce((sum, { bytes }) => sum + bytes, 0) <= policy.hostBytes);
    assert.ok(cache.prepare(policy.cells));
    assert.equal(memory.cells.size, 0);
  });
  fc.assert(property, { seed: 1, numRuns: 250 });
});

test("however clients spread over adapters, each waits for at most a turn of each of the others", () => {
  const stream = fc.record({ client: fc.nat(4), adapter: fc.nat(5) });
  const property = fc.property(fc.array(stream, { minLength: 2, maxLength: 16 }), (streams) => {
    const { add, step } = simulation({ sequences: 16, cells: 8192 });
    const owners = new Map(
      streams.map(({ client, adapter }, request) => [
        add(withAdapter(adapter, sequenceOf(run(request, 2), 400)), { client: `${client}`, request, priority: 0 }),
        client,
      ]),
    );
    const longest = TURN * new Set(owners.values()).size;
    const [ofClient, ofSequence] = [new Map(), new Map()];
    for (let now = 1; now <= 200; now++) {
      for (const { sequence } of step()) [ofClient.set(owners.get(sequence), now), ofSequence.set(sequence, now)];
      for (const [sequence, client] of owners) {
        const adapters = new Set(streams.filter((each) => each.client === client).map(({ adapter }) => adapter));
        assert.ok(now - (ofClient.get(client) ?? 0) <= longest);
        assert.ok(now - (ofSequence.get(sequence) ?? 0) <= longest * adapters.size);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 15 });
});

test("an adapter with one client has as many steps as one with many, and beside them prefills in chunks", () => {
  const { add, step } = simulation({ sequences: 12 });
  const from = (request) => ({ client: `${request}`, request, priority: 0 });
  const crowd = run(0, 10).map((n) => add(sequenceOf(run(n, 2), 99), from(n)));
  step();
  const lone = add(withAdapter(1, sequenceOf(run(11, 60), 99)), from(11));
  for (let n = 0; n < 76; n++) for (const { start, end } of step()) assert.ok(end - start <= 16);
  assert.ok(lone.tokens.length - 60 >= 30 && crowd[0].tokens.length >= 30);
});

test("a stream of short prompts does not keep a long one out", () => {
  const { add, step, live } = simulation({ cells: 256 });
  add(sequenceOf(run(1, 20), 10));
  const long = add(sequenceOf(run(2, 240), 5));
  for (let n = 0; n < 40; n++) {
    add(sequenceOf(run(3 + n, 10), 10));
    step();
  }
  assert.ok(!live.has(long));
});

test("a short prompt does not wait for all of a long one", () => {
  const { add, step } = simulation();
  add(sequenceOf(run(1, 900), 1));
  step();
  const short = add(sequenceOf(run(2, 20), 5));
  step();
  assert.equal(short.tokens.length, 21);
});

test("a prompt keeps to the budget only while somebody is decoding", () => {
  const { add, step } = simulation();
  const sizes = () => step().map(({ start, end }) => end - start);
  add(sequenceOf(run(1, 70), 9));
  assert.deepEqual([sizes(), sizes()], [[64], [6]]);
  add(sequenceOf(run(2, 500), 1));
  assert.deepEqual(sizes(), [1, 16]);
});

for (const stateful of [false, true]) {
  const kind = stateful ? "with a running state" : "with plain attention";

  test(`${kind}, requests that arrive together compute their shared prefix once`, () => {
    const { memory, serve } = simulation({ stateful });
    const served = serve(...[1, 2, 3, 4].map((n) => sequenceOf([...run(0, 300), ...run(n, 10)], 3)));
    assert.deepEqual(
      served.map(({ cached }) => cached),
      [0, 300, 300, 300],
    );
    assert.equal(memory.computed, 300 + 4 * (10 + 2));
  });

  test(`${kind}, interleaved conversations compute only their new tokens`, () => {
    const { serve } = simulation({ stateful, cells: 512 });
    const histories = [run(1, 100), run(2, 100), run(3, 100)];
    for (let turn = 0; turn < 6; turn++) {
      for (const [index, history] of histories.entries()) {
        const [{ cached, tokens }] = serve(sequenceOf([...history, ...run(9, 20)], 10));
        assert.equal(cached, turn === 0 ? 0 : history.length - 1);
        histories[index] = tokens;
      }
    }
  });
}

test("the least recently used prefix is forgotten first", () => {
  const { serve } = simulation({ hostBytes: 22_000 });
  const cachedOf = (base) => serve(sequenceOf(run(base, 100), 1))[0].cached;
  assert.deepEqual([1, 2, 1, 3, 4, 1, 2].map(cachedOf), [0, 0, 99, 0, 0, 99, 0]);
});

test("a preempted sequence resumes without computing anything twice", () => {
  const { memory, serve } = simulation({ cells: 128 });
  serve(sequenceOf(run(1, 30), 90), sequenceOf(run(2, 30), 90));
  assert.equal(memory.computed, 2 * 119);
});
