// Whose input task gets the next thread.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { MOST_THREADS, TaskQueue, weightOf } from "../../../engine/inputs/task-queue.ts";

function started(queue, running = []) {
  for (let task = queue.next(running); task && running.length < MOST_THREADS; task = queue.next(running)) {
    queue.delete(task);
    running.push(task);
  }
  return running;
}

test("whatever one client and any amount of counting have started, another's short prompt starts too", () => {
  const task = fc.oneof(
    fc.record({ client: fc.constant("greedy"), weight: fc.constantFrom("light", "heavy", "huge") }),
    fc.record({ client: fc.constant("greedy"), weight: fc.constant("light") }),
  );
  const counting = fc.record({ client: fc.constantFrom("b", "c", "d"), weight: fc.constantFrom("heavy", "huge") });
  const property = fc.property(fc.oneof(fc.array(task), fc.array(counting)), (tasks) => {
    const queue = new TaskQueue();
    for (const each of tasks) queue.add({ ...each });
    const running = started(queue);
    assert.ok(running.filter(({ weight }) => weight === "huge").length <= 1);
    const chat = { client: "other", weight: "light" };
    queue.add(chat);
    assert.ok(started(queue, running).includes(chat));
  });
  fc.assert(property, { seed: 1 });
});

test("clients take turns", () => {
  const queue = new TaskQueue();
  for (const client of "aaabbc") queue.add({ client, weight: "light" });
  assert.deepEqual(
    started(queue).map(({ client }) => client),
    [..."abca"],
  );
});

test("a task is heavy if it only counts, or if it is long", () => {
  const weights = [weightOf("prepareChat", 9), weightOf("tokenizeChat", 9), weightOf("prepareChat", 1e6)];
  assert.deepEqual([...weights, weightOf("tokenizeTexts", 1e7)], ["light", "heavy", "heavy", "huge"]);
});
