// Builds the grammar that enforces a request's tools, tool choice and output format.

import { ConstraintError, complaintOf } from "../../grammar/constraint-error.ts";
import type { Format } from "../../grammar/format.ts";
import { formatRule } from "../../grammar/format-rule.ts";
import { type CheckGrammar, Lark } from "../../grammar/lark.ts";
import { type DataMarkers, FreeText } from "../../grammar/rules/free-text.ts";
import { WorkBudget } from "../../grammar/work.ts";
import { Refusal } from "../../refusal.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { CallableTool, Start } from "../parser/setup.ts";
import type { DroppedKeyword, Tool, ToolChoice } from "../request.ts";
import type { Syntax } from "../syntax.ts";
import { argumentsRule } from "./arguments-rule.ts";
import { callableTool } from "./callable-tool.ts";
import { ToolSchemas } from "./tool-schemas.ts";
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
  readonly dropped: readonly DroppedKeyword[];
}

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
  try {
    return buildWith(context, syntax, wanted, true);
  } catch (error) {
    // Schemas that each fit may be too large together, and a tool that is not strict is never refused for its schema.
    const enforcesLoose = wanted.toolChoice.mode === "required" || context.enforcesAll;
    if (!(error instanceof Refusal && enforcesLoose && wanted.tools.some(({ strict }) => !strict))) throw error;
    return buildWith(context, syntax, wanted, false);
  }
}

function buildWith(context: GrammarContext, syntax: Syntax, wanted: GrammarRequest, keepsLoose: boolean): Constraints {
  const { toolChoice, format } = wanted;
  const free = new FreeText(new Lark(), context.vocabulary, context.dataMarkers);
  const work = new WorkBudget(context.checkGrammar);
  const mustCall = toolChoice.mode === "required";
  const gaps = mustCall ? "usual" : "bounded";
  const isCallable = ({ name }: Tool): boolean =>
    toolChoice.mode !== "none" && (toolChoice.only?.includes(name) ?? true);
  const callable = wanted.tools.filter(isCallable).map(({ name }) => name);
  const ruleFor = argumentsRule(free, syntax.calls, gaps, callable);
  const schemas = new ToolSchemas(work, context.checkGrammar, keepsLoose);

  const tools: CallableTool[] = [];
  const names = new Map<string, string[]>();
  let hasSchemas = false;
  for (const [index, tool] of wanted.tools.entries()) {
    if (!isCallable(tool)) continue;
    const isEnforced = tool.strict === true || mustCall || context.enforcesAll;
    hasSchemas ||= isEnforced;
    blamingTool(tool, index, () => {
      const { shape, enforced } = schemas.read(tool, isEnforced);
      // A loose schema that could not be mended is not enforced after all.
      const isHeld = isEnforced && enforced === shape;
      const rule = ruleFor(enforced, { isEnforced: isHeld, inOrder: tool.strict === true });
      names.set(rule, [...(names.get(rule) ?? []), tool.name]);
      tools.push(callableTool(tool.name, shape, isHeld, syntax.calls.arguments));
    });
  }
  const answer = format && {
    ...blamingFormat(() => formatRule(free, format, work, context.checkGrammar)),
    isJson: format.kind === "json",
  };
  const { start, hasBudget } = wanted;
  const offered = wanted.tools.map(({ name }) => name);
  const plan: TurnPlan = {
    syntax,
    start,
    gaps,
    tools: names,
    offered,
    mustCall,
    hasSchemas,
    format: answer,
    hasBudget,
  };
  const grammar = checked(context, free.lark.finish(turnRule(free, plan)), format ? "format" : "tools");
  const dropped = [...(answer?.dropped ?? []).map((pointer) => ({ pointer })), ...schemas.dropped];
  return { grammar, tools, constrainsThoughtCalls: constrainsThoughtCalls(free, plan), dropped };
}

/** The checked grammar of an answer alone, for a prompt with no chat around it. */
export function buildAnswerGrammar(context: GrammarContext, format: Format): Constraints {
  const free = new FreeText(new Lark(), context.vocabulary);
  const { rule, dropped } = blamingFormat(() =>
    formatRule(free, format, new WorkBudget(context.checkGrammar), context.checkGrammar),
  );
  return {
    grammar: checked(context, free.lark.finish(rule), "format"),
    tools: [],
    dropped: dropped.map((pointer) => ({ pointer })),
  };
}

function checked(context: GrammarContext, grammar: string, field: string): string {
  const complaint = context.checkGrammar(grammar);
  if (complaint === undefined) return grammar;
  throw new Refusal(`The constraint is too large to compile, or nothing satisfies it: ${complaintOf(complaint)}`, [
    field,
  ]);
}
