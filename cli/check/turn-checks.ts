// The checks on what a reply means: reasoning, tool calls, schemas and finish reasons.

import { at, parsed, sample, textOf } from "../client/json.ts";
import { callsIn, type Turn } from "../client/turn.ts";
import type { Check, Evidence } from "./evidence.ts";
import { type Answered, type Exchange, isAnswered } from "./exchange.ts";
import { CLOCK, COLOURS, WEATHER } from "./probes.ts";
import { fault, judge, notShown, pass, type Verdict } from "./verdict.ts";

/** None of the prompts gives a model a reason to quote these. */
const THOUGHT_MARKUP = /<\/?(?:seed:)?think>|\[\/?THINK\]|<\|channel\|?>|<channel\|>|<\|(?:START|END)_THINKING\|>/;
const CALL_MARKUP = /<\|?\/?tool_call\|?>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁call/;

const CUT_SHORT = notShown("the reply reached the token limit first; raise --max-tokens");

function judgeTurn(exchange: Exchange, verdictOn: (turn: Turn) => Verdict): Verdict {
  return isAnswered(exchange) ? verdictOn(exchange.turn) : notShown(exchange.why);
}

const callCount = (exchange: Exchange): number => (isAnswered(exchange) ? exchange.turn.calls.length : 0);

function reasoningStaysApart({ answered, bodies: { text, cut } }: Evidence): Verdict {
  const markup = answered.map(({ turn }) => THOUGHT_MARKUP.exec(turn.content)).find(Boolean);
  if (markup) return fault(`content has ${markup[0]}`);
  if (isAnswered(text) && isAnswered(cut) && cut.turn.reasoning === "") {
    const start = cut.turn.content.trim();
    const begins = (whole: string): boolean => whole.trim().startsWith(start);
    if (begins(text.turn.reasoning) && !begins(text.turn.content)) {
      return fault(`a thought that max_tokens cut came as content: ${sample(start)}`);
    }
  }
  return answered.some(({ turn }) => turn.reasoning !== "") ? pass : notShown("the model showed no reasoning");
}

function callFaults({ turn, parts, streamed }: Answered): (string | false)[] {
  const markup = CALL_MARKUP.exec(turn.content);
  const ids = streamed ? [] : callsIn(parts).map((call) => textOf(at(call, "id")));
  return [
    markup !== null && `content has ${markup[0]}`,
    (ids.includes("") || new Set(ids).size < ids.length) && "a call has no id of its own",
    ...turn.calls.flatMap(({ name, arguments: text }) => [
      ![WEATHER, CLOCK].includes(name) && `a call names ${sample(name)}, which is not a tool`,
      !(text.trim().startsWith("{") && parsed(text)) &&
        `finish_reason is ${sample(turn.finish)}, but the arguments are not a JSON object in a string: ${sample(text)}`,
    ]),
  ];
}

function callsAreWhole({ answered }: Evidence): Verdict {
  // A call that the limit cut is rightly left as it is, and so is markup where no call was on offer.
  const tried = answered.filter(({ request, turn }) => {
    const offered = request.tools !== undefined && request.tool_choice !== "none";
    return offered && turn.finish !== "length" && (turn.calls.length > 0 || CALL_MARKUP.test(turn.content));
  });
  return judge(tried, "the model finished no call", callFaults);
}

function finishFaults({ request, turn }: Answered): (string | false)[] {
  // OpenAI itself ends a forced call with "stop".
  const forced = request.tool_choice !== undefined;
  return [
    turn.finish === "tool_calls" && turn.calls.length === 0 && '"tool_calls" with no call',
    turn.finish === "stop" && turn.calls.length > 0 && !forced && '"stop" after a call',
    !["", "stop", "length", "tool_calls", "content_filter"].includes(turn.finish) && `it is ${sample(turn.finish)}`,
  ];
}

function forcedCall(turn: Turn, name?: string): Verdict {
  if (turn.calls.length === 0) return turn.finish === "length" ? CUT_SHORT : fault(`no call: ${sample(turn.content)}`);
  // The limit may have cut the name.
  const stray = turn.calls.find((call) => !(name ?? call.name).startsWith(call.name));
  return stray ? fault(`asked for ${name}, got ${sample(stray.name)}`) : pass;
}

/** A limit counts as enforced only if the model exceeds it when the request does not set it. */
function atMost(most: number, limited: Exchange, free: Exchange): Verdict {
  return judgeTurn(limited, ({ calls, finish }) => {
    if (calls.length > most) return fault(`the reply has ${calls.length === 1 ? "a call" : `${calls.length} calls`}`);
    if (callCount(free) <= most) return notShown(`the model made no ${most ? "second " : ""}call when it was free to`);
    return finish === "length" ? CUT_SHORT : pass;
  });
}

function keepsToSchema({ content, finish }: Turn): Verdict {
  if (finish === "length") return CUT_SHORT;
  const answer = JSON.stringify(parsed(content));
  const allowed = COLOURS.some((colour) => answer === JSON.stringify({ colour }));
  return allowed ? pass : fault(`the answer is ${sample(content)}`);
}

function takesCallBack({ replay }: Evidence): Verdict {
  if (replay === undefined) return notShown("the model finished no call");
  if (isAnswered(replay)) return pass;
  return replay.broken || [400, 422].includes(replay.received?.status ?? 0) ? fault(replay.why) : notShown(replay.why);
}

export const turnChecks: readonly Check[] = [
  ["Reasoning stays out of content", reasoningStaysApart],
  ["Calls are parsed and whole", callsAreWhole],
  ["finish_reason is true", ({ answered }) => judge(answered, "no reply", finishFaults)],
  ["A call is accepted back", takesCallBack],
  ['tool_choice "none"', ({ bodies }) => atMost(0, bodies.none, bodies.call)],
  ['tool_choice "required"', ({ bodies }) => judgeTurn(bodies.required, forcedCall)],
  ["tool_choice with a name", ({ bodies }) => judgeTurn(bodies.named, (turn) => forcedCall(turn, CLOCK))],
  ["parallel_tool_calls false", ({ bodies }) => atMost(1, bodies.single, bodies.parallel)],
  ["A strict JSON schema", ({ bodies }) => judgeTurn(bodies.schema, keepsToSchema)],
];
