// Checks that a stream and a body say the same, allowing for a server that is not deterministic.

import type { Endpoint } from "../client/endpoint.ts";
import { at, sample } from "../client/json.ts";
import type { Turn } from "../client/turn.ts";
import { type Answered, exchange, isAnswered } from "./exchange.ts";
import { fault, notShown, pass, type Verdict } from "./verdict.ts";

export interface Pair {
  readonly body: Answered;
  readonly stream: Answered;
}

/** Four of each with the first pair, in an order that taking turns between two replicas does not follow. */
const REPEATS = ["stream", "body", "body", "stream", "stream", "body"] as const;

const FIELDS: readonly (keyof Turn)[] = ["content", "reasoning", "calls", "finish"];

function spelt(turn: Turn, field: keyof Turn): string {
  return field === "calls" ? turn.calls.map((call) => `${call.name}(${call.arguments})`).join(" ") : turn[field];
}

/** Where two turns first differ, in words. */
function difference({ body, stream }: Pair): string | undefined {
  const field = FIELDS.find((name) => spelt(body.turn, name) !== spelt(stream.turn, name));
  if (field === undefined) return undefined;
  const [one, other] = [spelt(body.turn, field), spelt(stream.turn, field)];
  let shared = 0;
  while (one[shared] === other[shared]) shared++;
  const near = (text: string): string => sample(text.slice(Math.max(0, shared - 12), shared + 24));
  return `${field} has ${near(one)} in the body and ${near(other)} in the stream`;
}

function tokenCount({ objects }: Answered): unknown {
  return objects.map((object) => at(object, "usage", "completion_tokens")).findLast(Boolean);
}

/** Different counts prove that the model wrote different tokens. */
function maybeSameTokens({ body, stream }: Pair): boolean {
  return new Set([tokenCount(body), tokenCount(stream)].filter(Boolean)).size < 2;
}

/** Whether each form gives its own turn every time. Gives the reason if a request fails. */
async function repeats(endpoint: Endpoint, pair: Pair): Promise<boolean | string> {
  for (const form of REPEATS) {
    const again = await exchange(endpoint, pair[form].request);
    if (!isAnswered(again)) return again.why;
    if (difference({ body: pair[form], stream: again })) return false;
  }
  return true;
}

/**
 * Even at temperature 0, batching and caching can tip a token. So a difference is a fault only if it follows the form
 * of the request every time, with one request at a time.
 */
export async function judgeAgreement(endpoint: Endpoint, pairs: readonly Pair[]): Promise<Verdict> {
  const differing = pairs.filter((pair) => difference(pair) !== undefined);
  const suspects = differing.filter(maybeSameTokens);
  for (const pair of suspects.toSorted((a, b) => a.body.received.text.length - b.body.received.text.length)) {
    const outcome = await repeats(endpoint, pair);
    if (outcome === true) return fault(`four times out of four, ${difference(pair)}`);
    if (outcome !== false) return notShown(`they differed, and could not be repeated: ${outcome}`);
  }
  if (pairs.length === 0) return notShown("no request was answered in both forms");
  if (differing.length === 0) return pass;
  if (differing.length === pairs.length) return notShown("the model's output varies from one request to the next");
  return { ...pass, detail: `${differing.length} of ${pairs.length} pairs left out, since the model's output varied` };
}
