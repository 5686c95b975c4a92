import type { JsonObject } from "../../../common/json.ts";
import { ConstraintError, complaintOf } from "../../grammar/constraint-error.ts";
import type { Format } from "../../grammar/format.ts";
import { formatRule } from "../../grammar/format-rule.ts";
import { type CheckGrammar, Lark } from "../../grammar/lark.ts";
import { FreeText, type Strays } from "../../grammar/rules/free-text.ts";
import { assertionsOf } from "../../grammar/schema/keywords.ts";
import { readSchema } from "../../grammar/schema/read-schema.ts";
import { isInhabited, kindOf, type Shape, unfold } from "../../grammar/shape.ts";
import { Work } from "../../grammar/work.ts";
import { Refusal } from "../../refusal.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { CallableTool, Reading, Start } from "../parser/setup.ts";
import type { Tool, ToolChoice } from "../request.ts";
import type { Syntax } from "../syntax.ts";
import { argumentsRule } from "./arguments-rule.ts";
import { bindsDrafts, type TurnPlan, turnRule } from "./turn-rule.ts";

/** What stays the same from one request to the next. */
export interface GrammarContext {
  readonly vocabulary: Vocabulary;
  readonly strays: Strays;
  readonly checkGrammar: CheckGrammar;
  /** Whether every tool's schema is enforced. */
  readonly enforcesAll: boolean;
}

/** All of a request that its grammar depends on. */
export interface Demands {
  readonly start: Start;
  readonly tools: readonly Tool[];
  readonly toolChoice: ToolChoice;
  readonly format?: Format;
  readonly hasBudget: boolean;
}

export interface Constraints {
  readonly grammar: string;
  readonly tools: readonly CallableTool[];
  readonly bindsDrafts?: boolean;
}

const OBJECT = { type: "object" };
const NO_ARGUMENTS = { type: "object", additionalProperties: false };

/** Runs `action`, and blames a field of the request for a constraint that cannot be used. */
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
export function buildConstraints(model: GrammarContext, syntax: Syntax, demands: Demands): Constraints {
  const { toolChoice, format } = demands;
  const free = new FreeText(new Lark(), model.vocabulary, model.strays);
  const work = new Work(model.checkGrammar);
  const mustCall = toolChoice.mode === "required";
  const gaps = mustCall ? "usual" : "bounded";
  const ruleFor = argumentsRule(free, syntax.calls.arguments, gaps);
  const anyArguments = readSchema(OBJECT, "types", work);

  const tools: CallableTool[] = [];
  const names = new Map<string, string[]>();
  let hasSchemas = false;
  for (const [index, tool] of demands.tools.entries()) {
    if (toolChoice.mode === "none" || !(toolChoice.only?.includes(tool.name) ?? true)) continue;
    const isEnforced = tool.strict === true || mustCall || model.enforcesAll;
    hasSchemas ||= isEnforced;
    blamingTool(tool, index, () => {
      const shape = readSchema(schemaOf(tool), tool.strict ? "strict" : isEnforced ? "loose" : "types", work, OBJECT);
      const rule = ruleFor(isEnforced ? shape : anyArguments, tool.strict === true);
      names.set(rule, [...(names.get(rule) ?? []), tool.name]);
      tools.push({ name: tool.name, ...(syntax.calls.arguments.kind === "tagged" ? readingsOf(shape) : {}) });
    });
  }
  const answer = format && {
    rule: blamingFormat(() => formatRule(free, format, work, model.checkGrammar)),
    isJson: format.kind === "json",
  };
  const { start, hasBudget } = demands;
  const plan: TurnPlan = { syntax, start, gaps, tools: names, mustCall, hasSchemas, format: answer, hasBudget };
  const grammar = checked(model, free.lark.finish(turnRule(free, plan)), format ? "format" : "tools");
  return { grammar, tools, bindsDrafts: bindsDrafts(free, plan) };
}

/** The checked grammar of an answer alone, for a prompt with no chat around it. */
export function buildAnswerGrammar(model: GrammarContext, format: Format): string {
  const free = new FreeText(new Lark(), model.vocabulary);
  const rule = blamingFormat(() => formatRule(free, format, new Work(model.checkGrammar), model.checkGrammar));
  return checked(model, free.lark.finish(rule), "format");
}

function checked(model: GrammarContext, grammar: string, field: string): string {
  const complaint = model.checkGrammar(grammar);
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

function readingsOf(shape: Shape): Omit<CallableTool, "name"> {
  const objects = shape.options.map(unfold).filter((option) => option.kind === "object");
  const keys = new Set(objects.flatMap(({ properties }) => [...properties.keys()]));
  const readingUnder = (key: string): Reading =>
    readingOf(objects.flatMap(({ properties }) => properties.get(key) ?? []));
  return {
    readings: new Map([...keys].map((key) => [key, readingUnder(key)])),
    otherKeys: readingOf(objects.flatMap(({ others }) => others.map(({ value }) => value))),
  };
}

function readingOf(shapes: readonly Shape[]): Reading {
  const options = shapes.filter(isInhabited).flatMap((shape) => shape.options);
  const strings = options.filter((option) => kindOf(option) === "string");
  return strings.length === 0 ? "json" : strings.length === options.length ? "string" : { options };
}
