// Compiles Jinja expressions into closures.

import { FILTERS } from "./filters.ts";
import { attribute, item, slice } from "./members.ts";
import { lookUp, OPERATORS, TESTS } from "./operators.ts";
import { TemplateError } from "./template-error.ts";
import { trusted } from "./text.ts";
import type { Argument, Call, Expression, Identifier } from "./tree.ts";
import { type Dict, Float, isTrue, toKey, toList, type Value } from "./value.ts";

export interface Scope {
  readonly variables: Dict;
  readonly parent?: Scope;
}

export type Evaluate = (scope: Scope) => Value;

const CONSTANTS = new Map<string, Value>(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);

export function compileExpression(node: Expression): Evaluate {
  switch (node.type) {
    case "StringLiteral":
      return constant(trusted(node.value));
    case "IntegerLiteral":
      return constant(node.value);
    case "FloatLiteral":
      return constant(new Float(node.value));
    case "Identifier":
      return CONSTANTS.has(node.value) ? constant(CONSTANTS.get(node.value)) : variable(node.value);
    case "ArrayLiteral":
    case "TupleLiteral": {
      const items = node.value.map(compileExpression);
      return (scope) => items.map((evaluate) => evaluate(scope));
    }
    case "ObjectLiteral": {
      const entries = [...node.value].map(
        ([key, value]) => [compileExpression(key), compileExpression(value)] as const,
      );
      return (scope) => new Map(entries.map(([key, value]) => [toKey(key(scope)), value(scope)]));
    }
    case "MemberExpression": {
      const owner = compileExpression(node.object);
      const { property } = node;
      if (property.type === "SliceExpression") {
        const bounds = [property.start, property.stop, property.step].map((bound) => bound && compileExpression(bound));
        return (scope) =>
          slice(
            owner(scope),
            bounds.map((bound) => bound?.(scope)),
          );
      }
      if (!node.computed && property.type === "Identifier") return (scope) => attribute(owner(scope), property.value);
      const key = compileExpression(property);
      return (scope) => item(owner(scope), toKey(key(scope)));
    }
    case "CallExpression":
      return compileCall(node);
    case "BinaryExpression":
      return compileBinary(node.operator.value, compileExpression(node.left), compileExpression(node.right));
    case "UnaryExpression": {
      const operand = compileExpression(node.argument);
      if (node.operator.value === "not") return (scope) => !isTrue(operand(scope));
      return compileBinary(node.operator.value, constant(0), operand);
    }
    case "FilterExpression":
      return compileFilter(node.filter, compileExpression(node.operand));
    case "TestExpression": {
      const operand = compileExpression(node.operand);
      const test = lookUp(TESTS, node.test.value, "test");
      return (scope) => test(operand(scope), undefined) !== node.negate;
    }
    case "SelectExpression":
      return choose(compileExpression(node.test), compileExpression(node.lhs), constant(undefined));
    case "Ternary":
      return choose(
        compileExpression(node.condition),
        compileExpression(node.trueExpr),
        compileExpression(node.falseExpr),
      );
  }
}

function constant(value: Value): Evaluate {
  return () => value;
}

function choose(test: Evaluate, yes: Evaluate, no: Evaluate): Evaluate {
  return (scope) => (isTrue(test(scope)) ? yes(scope) : no(scope));
}

function variable(name: string): Evaluate {
  return (innermost) => {
    for (let scope: Scope | undefined = innermost; scope; scope = scope.parent) {
      const value = scope.variables.get(name);
      if (value !== undefined || scope.variables.has(name)) return value;
    }
    return undefined;
  };
}

function compileBinary(operator: string, left: Evaluate, right: Evaluate): Evaluate {
  if (operator === "and" || operator === "or") {
    const decisive = operator === "or";
    return (scope) => {
      const first = left(scope);
      return isTrue(first) === decisive ? first : right(scope);
    };
  }
  const apply = lookUp(OPERATORS, operator, "operator");
  return (scope) => apply(left(scope), right(scope));
}

function compileArguments(nodes: readonly Argument[]): (scope: Scope) => [positional: Value[], named: Dict] {
  const compiled = nodes.map((node) => {
    const expression = "argument" in node && node.type !== "UnaryExpression" ? node.argument : node;
    const source = expression.type === "KeywordArgumentExpression" ? expression.value : expression;
    return [node, compileExpression(source as Expression)] as const;
  });
  return (scope) => {
    const positional: Value[] = [];
    const named: Dict = new Map();
    for (const [node, evaluate] of compiled) {
      const value = evaluate(scope);
      if (node.type === "KeywordArgumentExpression") named.set(node.key.value, value);
      else if (node.type === "SpreadExpression") positional.push(...toList(value));
      else if (node.type !== "KeywordSpreadExpression") positional.push(value);
      else for (const key of toList(value).map(toKey)) named.set(key, item(value, key));
    }
    return [positional, named];
  };
}

const nameOf = (node: Expression): string =>
  node.type === "Identifier"
    ? node.value
    : node.type === "MemberExpression" && node.property.type === "Identifier"
      ? node.property.value
      : "a value";

/** `caller` is the body of a `{% call %}` block. */
export function compileCall(node: Call, caller?: Evaluate): Evaluate {
  const callee = compileExpression(node.callee);
  const gather = compileArguments(node.args);
  return (scope) => {
    const target = callee(scope);
    if (typeof target !== "function") throw new TemplateError(`${nameOf(node.callee)} cannot be called here`);
    const [positional, named] = gather(scope);
    return target(positional, caller ? named.set("caller", caller(scope)) : named);
  };
}

export function compileFilter(node: Identifier | Call, operand: Evaluate): Evaluate {
  if (node.type !== "Identifier" && node.type !== "CallExpression") throw new TemplateError("expected a filter's name");
  const name = nameOf(node.type === "Identifier" ? node : node.callee);
  const gather = compileArguments(node.type === "Identifier" ? [] : node.args);
  const filter = lookUp(FILTERS, name, "filter");
  return (scope) => filter(operand(scope), ...gather(scope));
}
