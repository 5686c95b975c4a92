// Sends every probe, and gathers the answers that the checks read.

import { SetupError } from "../../common/setup-error.ts";
import { advice, type Endpoint, type Received, send } from "../client/endpoint.ts";
import { judgeAgreement } from "./agreement.ts";
import { type Answered, type ChatBody, type Exchange, exchange, isAnswered } from "./exchange.ts";
import { asStream, mistakes, nextTurn, PROBES, type Probe, STREAMED } from "./probes.ts";
import type { Verdict } from "./verdict.ts";

export type Mistaken = Received & { readonly mistake: string };

/** Everything that the server sent. The checks only read it. */
export interface Evidence {
  readonly bodies: Readonly<Record<Probe, Exchange>>;
  /** Every valid request's outcome, streams included. */
  readonly all: readonly Exchange[];
  readonly answered: readonly Answered[];
  /** The outcome of sending a call back with its result, if the model made one. */
  readonly replay: Exchange | undefined;
  readonly mistakes: readonly Mistaken[];
  readonly agreement: Verdict;
}

export type Check = readonly [title: string, run: (evidence: Evidence) => Verdict];

/** Enough to finish in time on a slow server, and few enough to be no burden on a busy one. */
const AT_ONCE = 4;

export async function gatherEvidence(endpoint: Endpoint, model: string, maxTokens: number): Promise<Evidence> {
  const requestFor = (probe: Probe): ChatBody => ({ model, temperature: 0, max_tokens: maxTokens, ...PROBES[probe] });
  const first = await exchange(endpoint, requestFor("cut"));
  if (!isAnswered(first)) {
    const next = advice(first.received?.status, "Check the URL and --model, or give it longer with --timeout.");
    throw new SetupError(`${endpoint.base}/chat/completions did not answer a plain request (${first.why}). ${next}`);
  }

  const refusals: Mistaken[] = [];
  for (const [mistake, body] of Object.entries(mistakes(model))) {
    const received = await send(endpoint, "/chat/completions", body);
    if (typeof received !== "string") refusals.push({ ...received, mistake });
  }

  const bodies = { cut: first } as Record<Probe, Exchange>;
  const streams: Partial<Record<Probe, Exchange>> = {};
  const queue = (Object.keys(PROBES) as Probe[]).values();
  async function work(): Promise<void> {
    for (const probe of queue) {
      bodies[probe] ??= await exchange(endpoint, requestFor(probe));
      if (STREAMED.includes(probe)) streams[probe] = await exchange(endpoint, asStream(requestFor(probe), probe));
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));

  const called = Object.values(bodies)
    .filter(isAnswered)
    .find(({ turn }) => turn.calls.length > 0 && turn.finish !== "length");
  const replay = called && (await exchange(endpoint, { ...nextTurn(called), max_tokens: 8 }));
  const pairs = STREAMED.flatMap((probe) => {
    const [body, stream] = [bodies[probe], streams[probe]];
    return isAnswered(body) && isAnswered(stream) ? [{ body, stream }] : [];
  });
  const all = [...Object.values(bodies), ...Object.values(streams)];
  const agreement = await judgeAgreement(endpoint, pairs);
  return { bodies, all, answered: all.filter(isAnswered), replay, mistakes: refusals, agreement };
}
