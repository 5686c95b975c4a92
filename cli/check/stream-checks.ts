// The checks on a stream's framing and on the order of its deltas.

import { at, listOf, parsed, sample } from "../client/json.ts";
import { DONE } from "../client/sse.ts";
import { piecesOfCalls } from "../client/turn.ts";
import type { Check } from "./evidence.ts";
import type { Answered } from "./exchange.ts";
import { judge } from "./verdict.ts";

/** Which of `values` have something at `path`, as their places. */
function placesOf(values: readonly unknown[], ...path: string[]): number[] {
  return values.flatMap((value, place) => (at(value, ...path) ? [place] : []));
}

/** Clients join what each delta has, so a second "assistant" or name spoils the first. */
function onceAndFirst(values: readonly unknown[], what: string, ...path: string[]): string | false {
  const places = placesOf(values, ...path);
  return places[0] !== 0 ? `the first delta lacks ${what}` : places.length > 1 && `${what} is repeated`;
}

function framingFaults({ request, received, events, objects, parts }: Answered): (string | false)[] {
  const unreadable = events.find((event) => event !== DONE && parsed(event) === undefined);
  const choices = objects.flatMap((object) => listOf(at(object, "choices")));
  const finishes = placesOf(choices, "finish_reason").length;
  const hasUsage = placesOf(objects, "usage").length > 0;
  return [
    !/^text\/event-stream/i.test(received.contentType) && `the content type is ${sample(received.contentType)}`,
    unreadable !== undefined && `an event is not JSON: ${sample(unreadable)}`,
    onceAndFirst(parts, "the role", "role"),
    finishes !== 1 && `${finishes} finish reasons`,
    request.stream_options ? !hasUsage && "no usage, though asked for" : hasUsage && "usage, though not asked for",
    events.at(-1) !== DONE && `no ${DONE} at the end`,
  ];
}

function callDeltaFaults({ parts }: Answered): (string | false)[] {
  return piecesOfCalls(parts, true).flatMap((pieces, place) => [
    at(pieces, 0, "index") !== place && `call ${place} has the index ${sample(at(pieces, 0, "index"))}`,
    onceAndFirst(pieces, "a call's id", "id"),
    onceAndFirst(pieces, "a call's name", "function", "name"),
    at(pieces, 0, "type") !== "function" && "the first delta lacks a call's type",
  ]);
}

export const streamChecks: readonly Check[] = [
  [
    "Streams are framed correctly",
    ({ answered }) =>
      judge(
        answered.filter(({ streamed }) => streamed),
        "no stream was answered",
        framingFaults,
      ),
  ],
  [
    "Call deltas can be joined",
    ({ answered }) =>
      judge(
        answered.filter(({ streamed, turn }) => streamed && turn.calls.length > 0),
        "no stream had a call",
        callDeltaFaults,
      ),
  ],
  ["A stream equals its body", ({ agreement }) => agreement],
];
