// The client that check, chat and bench share: events, faults of a stream, calls and safe text.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { baseUrl } from "../../../cli/client/endpoint.ts";
import { ProseFilter, printableProse } from "../../../cli/client/printable.ts";
import { EventSplitter } from "../../../cli/client/sse.ts";
import { streamChunks } from "../../../cli/client/stream.ts";
import { fold } from "../../../cli/client/turn.ts";
import { SEED } from "../../support/fuzz.ts";
import { DONE, delta, event, finish } from "./mock.ts";

const cuts = fc.array(fc.nat(), { maxLength: 30 });
function cut(whole, places) {
  const sorted = places.map((place) => place % (whole.length + 1)).sort((a, b) => a - b);
  return [0, ...sorted].map((from, at) => whole.slice(from, sorted[at]));
}

async function chunksOf(pieces, init, seen = []) {
  const body = new ReadableStream({
    start(controller) {
      for (const piece of pieces) controller.enqueue(Buffer.from(piece));
      controller.close();
    },
  });
  const endpoint = { base: "", transport: async () => new Response(body, init) };
  for await (const chunks of streamChunks(endpoint, "", {})) seen.push(...chunks);
  return seen;
}

test("events are the same under any line ends, comments and cuts of the bytes", async () => {
  const texts = fc.array(fc.string({ unit: "grapheme" }), { minLength: 1 });
  const style = [fc.constantFrom("\n", "\r\n", "\r"), fc.constantFrom("data:", "data: "), fc.boolean()];
  const property = fc.asyncProperty(texts, ...style, cuts, async (values, end, field, isClosed, places) => {
    const events = values.map(
      (value) => `: ping${end}event: x${end}${field}{"text":${end}${field}${JSON.stringify(value)}}`,
    );
    const wire = `\ufeff${[...events, `${field}[DONE]`].join(end + end)}${isClosed ? end + end : ""}`;
    const chunks = await chunksOf(cut(Buffer.from(wire), places));
    assert.deepEqual(
      chunks,
      values.map((text) => ({ text })),
    );
  });
  await fc.assert(property, { seed: SEED });
});

test("an event with no end is refused", () => {
  assert.throws(() => new EventSplitter().push(`data: ${"x".repeat(17 << 20)}`), /longer than 16 MiB/);
});

test("each fault of a stream is named, after what came before it", async () => {
  const hi = delta({ content: "Hi" });
  for (const [wire, init, reason, before] of [
    [hi, {}, /ended before the reply did/, 1],
    [hi + event({ error: { message: "No room" } }) + DONE, {}, /after HTTP 200: No room/, 1],
    [hi + event({ error: "Plain" }), {}, /after HTTP 200: "Plain"/, 1],
    [hi + event("{oops"), {}, /not JSON: "{oops"/, 1],
    ['{"choices": []}', {}, /no stream: .*choices/, 0],
    ['{"error": {"message": "Too long"}}', { status: 400 }, /HTTP 400: Too long/, 0],
    ["", { status: 308, headers: { location: "/else" } }, /redirects to \/else/, 0],
  ]) {
    const seen = [];
    await assert.rejects(chunksOf([wire], init, seen), reason);
    assert.equal(seen.length, before, wire);
  }
  for (const end of [DONE, finish("stop")]) assert.ok((await chunksOf([hi, end])).length > 0);
});

test("calls are told apart by index, or by id where a server sends none", () => {
  const pieces = (a, b) => [
    { ...a, id: "a", function: { name: "f", arguments: "{" } },
    { ...a, function: { arguments: "}" } },
    { ...b, id: "b", function: { name: "g", arguments: "[]" } },
  ];
  for (const calls of [pieces({ index: 0 }, { index: 1 }), pieces({}, {})]) {
    const deltas = calls.map((call) => ({ tool_calls: [call] }));
    assert.deepEqual(fold([], deltas, true).calls, [
      { id: "a", name: "f", arguments: "{}" },
      { id: "b", name: "g", arguments: "[]" },
    ]);
  }
});

test("prose loses its controls however it is cut, and keeps its scripts and emoji", () => {
  const unit = fc.constantFrom(..."a \t\n\r\x1b\x07\b\x7f\x9b\u202e\u2066[😀");
  const property = fc.property(fc.string({ unit }), cuts, (text, places) => {
    const filter = new ProseFilter();
    const shown = [...cut(text, places).map((piece) => filter.push(piece)), filter.end()];
    assert.equal(shown.join(""), printableProse(text));
    assert.ok(shown.every((piece) => piece.isWellFormed()));
    assert.doesNotMatch(shown.join("").replace(/\t|\r?\n/g, ""), /\p{C}/u);
  });
  fc.assert(property, { seed: SEED });
  const plain = "👩‍👩‍👧 می‌خواهم\tשלום\u200f\r\n";
  assert.equal(printableProse(plain), plain);
});

test("a URL may name the completions route", () => {
  assert.equal(baseUrl("localhost:8000/v1/completions"), "http://localhost:8000/v1");
});
