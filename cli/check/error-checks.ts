// The checks on how a server refuses bad requests.

import { at, parsed, sample } from "../client/json.ts";
import type { Check, Evidence, Mistaken } from "./evidence.ts";
import { isAnswered, isCrash, type Unanswered } from "./exchange.ts";
import { judge, pass, type Verdict } from "./verdict.ts";

function envelopeFaults(text: string): (string | false)[] {
  const error = at(parsed(text), "error");
  if (typeof error !== "object" || error === null) return ['no "error" object'];
  return ["message", "type", "param", "code"].map((key) => {
    const value = at(error, key);
    const fits = typeof value === "string" || (value === null && ["param", "code"].includes(key));
    return !fits && `error.${key} is ${typeof value === "number" ? "a number" : sample(value)}`;
  });
}

/** A server may overlook a mistake, so only the requests that it failed or refused are judged. */
function judgeRefusals({ mistakes }: Evidence, faultsOf: (one: Mistaken) => (string | false)[]): Verdict {
  const refused = mistakes.filter(({ status }) => isCrash(status) || status === 400 || status === 422);
  return judge(refused, "no mistaken request was refused", faultsOf);
}

function noneFails({ all }: Evidence): Verdict {
  const lost = all.filter((exchange): exchange is Unanswered => !isAnswered(exchange));
  const verdict = judge(lost, "", ({ broken, why }) => [broken && why]);
  if (verdict.result === "fault") return verdict;
  return lost[0] ? { ...pass, detail: `${lost.length} of ${all.length} left out: ${lost[0].why}` } : pass;
}

export const errorChecks: readonly Check[] = [
  ["Valid requests do not fail", noneFails],
  [
    "A client's mistake is a 4xx",
    (evidence) =>
      judgeRefusals(evidence, ({ status, mistake }) => [isCrash(status) && `HTTP ${status} for ${mistake}`]),
  ],
  ["Errors have OpenAI's envelope", (evidence) => judgeRefusals(evidence, ({ text }) => envelopeFaults(text))],
];
