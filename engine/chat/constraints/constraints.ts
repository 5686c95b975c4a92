// Builds the grammar that enforces a request's tools, tool choice and output format.

import type { JsonObject } from "../../../common/json.ts";
import { ConstraintError, complaintOf } from "../../grammar/constraint-error.ts";
import type { Format } from "../../grammar/format.ts";
import { formatRule } from "../../grammar/format-rule.ts";
import { type CheckGrammar, Lark } from "../../grammar/lark.ts";
import { type DataMarkers, FreeText } from "../../grammar/rules/free-text.ts";
import { assertionsOf } from "../../grammar/schema/keywords.ts";
import { readSchema } from "../../grammar/schema/read-schema.ts";
import { WorkBudget } from "../../grammar/work.ts";
import { Refusal } from "../../refusal.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { CallableTool, Start } from "../parser/setup.ts";
import type { Tool, ToolChoice } from "../request.ts";
import type { Syntax } from "../syntax.ts";
import { argumentsRule } from "./arguments-rule.ts";
import { callableTool } from "./callable-tool.ts";
import { constrainsThoughtCalls, type TurnPlan, turnRule } from "./turn-rule.ts";

/** What stays the same from one request to the next. */
export interface GrammarContext {
  readonly vocabulary: Vocabulary;
  readonly dataMarkers: DataMarkers;
  readonly checkGrammar: CheckGrammar;
  /** Whether every tool's schema is enforced. */
  readonly enforcesAll: boolean;
}

/** All of a request that its grammar depends on. */
export interface GrammarRequest {
  readonly start: Start;
  readonly tools: readonly Tool[];
  readonly toolChoice: ToolChoice;
  readonly format?: Format;
  readonly hasBudget: boolean;
}

export interface Constraints {
  readonly grammar: string;
  readonly tools: readonly CallableTool[];
  readonly constrainsThoughtCalls?: boolean;
}

const OBJECT = { type: "object" };
const NO_ARGUMENTS = { type: "object", additionalProperties: false };

/** Runs `action`, and turns a ConstraintError into a Refusal that names `field`. */
export function blaming<Result>(field: Refusal["field"], subject: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof ConstraintError)) throw error;
    throw new Refusal(`${subject} cannot be used: ${error.message}.`, field);
  }
}

export const blamingTool = <Result>(tool: Tool, index: number, action: () => Result): Result =>
  blaming(["tools", index, "parameters"], `The parameters of the tool ${JSON.stringify(tool.name)}`, action);

export const blamingFormat = <Result>(action: () => Result): Result => blaming(["format"], "The output format", action);

/** The checked grammar of a turn, and what the parser needs to know of its tools. */
export function buildConstraints(context: GrammarContext, syntax: Syntax, wanted: GrammarRequest): Constraints {
  const { toolChoice, format } = wanted;
  const free = new FreeText(new Lark(), context.vocabulary, context.dataMarkers);
  const work = new WorkBudget(context.checkGrammar);
  const mustCall = toolChoice.mode === "required";
  const gaps = mustCall ? "usual" : "bounded";
  const isCallable = ({ name }: Tool): boolean =>
    toolChoice.mode !== "none" && (toolChoice.only?.includes(name) ?? true);
  const callable = wanted.tools.filter(isCallable).map(({ name }) => name);
  const ruleFor = argumentsRule(free, syntax.calls, gaps, callable);
  const anyArguments = readSchema(OBJECT, "types", work);

  const tools: CallableTool[] = [];
  const names = new Map<string, string[]>();
  let hasSchemas = false;
  for (const [index, tool] of wanted.tools.entries()) {
    if (!isCallable(tool)) continue;
    const isEnforced = tool.strict === true || mustCall || context.enforcesAll;
    hasSchemas ||= isEnforced;
    blamingTool(tool, index, () => {
      const shape = readSchema(schemaOf(tool), tool.strict ? "strict" : isEnforced ? "loose" : "types", work, OBJECT);
      const rule = ruleFor(isEnforced ? shape : anyArguments, { isEnforced, inOrder: tool.strict === true });
      names.set(rule, [...(names.get(rule) ?? []), tool.name]);
      tools.push(callableTool(tool.name, shape, isEnforced, syntax.calls.arguments));
    });
  }
  const answer = format && {
    rule: blamingFormat(() => formatRule(free, format, work, context.checkGrammar)),
    isJson: format.kind === "json",
  };
  const { start, hasBudget } = wanted;
  const plan: TurnPlan = { syntax, start, gaps, tools: names, mustCall, hasSchemas, format: answer, hasBudget };
  const grammar = checked(context, free.lark.finish(turnRule(free, plan)), format ? "format" : "tools");
  return { grammar, tools, constrainsThoughtCalls: constrainsThoughtCalls(free, plan) };
}

/** The checked grammar of an answer alone, for a prompt with no chat around it. */
export function buildAnswerGrammar(context: GrammarContext, format: Format): string {
  const free = new FreeText(new Lark(), context.vocabulary);
  const rule = blamingFormat(() =>
    formatRule(free, format, new WorkBudget(context.checkGrammar), context.checkGrammar),
  );
  return checked(context, free.lark.finish(rule), "format");
}

function checked(context: GrammarContext, grammar: string, field: string): string {
  const complaint = context.checkGrammar(grammar);
  if (complaint === undefined) return grammar;
  throw new Refusal(`The constraint is too large to compile, or nothing satisfies it: ${complaintOf(complaint)}`, [
    field,
  ]);
}

/** A tool with no schema, or an empty list of properties, takes nothing, though its schema would allow anything. */
function schemaOf({ parameters = {} }: Tool): JsonObject {
  const { type = "object", properties, required = [] } = parameters;
  const saysMore = assertionsOf(parameters).some((keyword) => !["type", "properties", "required"].includes(keyword));
  const listsNothing = JSON.stringify([type, properties, required]) === '["object",{},[]]';
  return Object.keys(parameters).length === 0 || (listsNothing && !saysMore) ? NO_ARGUMENTS : parameters;
}
