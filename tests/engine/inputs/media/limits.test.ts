// The limits on a prompt's images, and on the fetches under way.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { FetchTurns } from "../../../../engine/inputs/media/fetch-turns.ts";
import { imagesOverLimit } from "../../../../engine/inputs/media/image-limit.ts";
import { SEED } from "../../../support/fuzz.ts";

const withImages = (role, count) => ({
  role,
  text: "",
  parts: Array.from({ length: count }, () => ({ source: "", path: [] })),
});
const loop = (counts) =>
  counts.flatMap((count) => [{ role: "assistant", text: "", calls: [] }, withImages("tool", count)]);

test("the oldest results give way, and the newest keep all that fits", () => {
  const property = fc.property(fc.nat(3), fc.nat(8), fc.array(fc.nat(5), { minLength: 1 }), (own, room, counts) => {
    const results = loop(counts);
    const images = results.flatMap((message) => message.parts ?? []);
    const dropped = imagesOverLimit([withImages("user", own), ...results], own + room);
    const kept = images.length - dropped.length;
    assert.ok(dropped.every((image, at) => image === images[at]));
    assert.ok(kept <= room && kept >= Math.min(room, counts.at(-1)));
    assert.ok(images.length <= room ? dropped.length === 0 : kept >= room / 2);
  });
  fc.assert(property, { seed: SEED, numRuns: 500 });
});

test("an agent's prefix changes only once in half a limit of screenshots", () => {
  const dropped = Array.from({ length: 12 }, (_, turn) => imagesOverLimit(loop(Array(turn + 1).fill(1)), 6).length);
  assert.deepEqual(dropped, [0, 0, 0, 0, 0, 0, 3, 3, 3, 6, 6, 6]);
});

test("fetches stay within both bounds, and no abort or failure loses a turn", async () => {
  const jobs = fc.array(fc.record({ client: fc.constantFrom("a", "b", "c"), steps: fc.nat(3), abortsAt: fc.nat(8) }), {
    maxLength: 30,
  });
  const property = fc.asyncProperty(jobs, async (list) => {
    const turns = new FetchTurns({ all: 3, ofOneClient: 2 });
    const running = [];
    const wait = async (steps) => steps && (await setImmediate().then(() => wait(steps - 1)));
    let isWithin = true;
    const run = ({ client, steps, abortsAt }) => {
      const stop = new AbortController();
      if (abortsAt < 4) wait(abortsAt).then(() => stop.abort());
      return turns.run(client, stop.signal, async () => {
        running.push(client);
        isWithin &&= running.length <= 3 && running.filter((each) => each === client).length <= 2;
        await wait(steps);
        running.splice(running.indexOf(client), 1);
        stop.signal.throwIfAborted();
      });
    };
    const outcomes = await Promise.allSettled(list.map(run));
    assert.ok(isWithin && outcomes.every(({ status }, at) => status === "fulfilled" || list[at].abortsAt < 4));
    const last = [..."aab"].map((client) => run({ client, steps: 2, abortsAt: 8 }));
    await setImmediate();
    assert.equal(running.length, 3);
    await Promise.all(last);
  });
  await fc.assert(property, { seed: SEED, numRuns: 60 });
});
