// Stop strings, however the text is split.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { StopScanner } from "../../../engine/outputs/stop-scanner.ts";

const text = (minLength, maxLength) => fc.string({ unit: fc.constantFrom("a", "b", "🙂"), minLength, maxLength });

/** The definition: the shortest prefix that ends in a stop string, less the longest such string. */
function expected(whole, stops) {
  for (let end = 1; end <= whole.length; end++) {
    const stop = stops.filter((stop) => whole.slice(0, end).endsWith(stop)).sort((a, b) => b.length - a.length)[0];
    if (stop) return { text: whole.slice(0, end - stop.length), stop };
  }
  return { text: whole, stop: undefined };
}

test("however a text is cut, the scanner stops where the whole text does", () => {
  const property = fc.property(fc.array(text(0, 4)), fc.array(text(1, 5), { maxLength: 3 }), (pieces, stops) => {
    const scanner = new StopScanner(stops);
    const got = { text: "", stop: undefined };
    for (const piece of pieces) {
      const scan = scanner.push(piece, true);
      assert.ok(scan.text.isWellFormed());
      got.text += scan.text;
      got.stop = scan.stop;
      if (got.stop) break;
    }
    got.text += scanner.release();
    assert.deepEqual(got, expected(pieces.join(""), stops));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("only the tail that could start a stop string is held back", () => {
  const scanner = new StopScanner(["END!"]);
  const sent = ["the E", "N", "D", "?"].map((piece) => scanner.push(piece, true).text);
  assert.deepEqual(sent, ["the ", "", "", "END?"]);
});

test("a stop string that ended while unarmed is not found later, but one that ends later is", () => {
  const scanner = new StopScanner(["ab", "abcd"]);
  assert.deepEqual(scanner.push("ab", false), { text: "", stop: undefined });
  assert.deepEqual(scanner.push("c", true), { text: "", stop: undefined });
  assert.deepEqual(scanner.push("d", true), { text: "", stop: "abcd" });
});
